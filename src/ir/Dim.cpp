#include "ir/Dim.h"

#include "ir/SizeOverflow.h"
#include "support/Error.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <numeric>

namespace glassine {

using Atom = Dim::Atom;
using Term = Dim::Term;
using Factors = SmallVector<Dim::AtomRef, 2>;

static int64_t checked(__int128 value) {
  if (value < INT64_MIN || value > INT64_MAX)
    throw SizeOverflow();
  return static_cast<int64_t>(value);
}

static __int128 wide(int64_t value) { return value; }

//===--- Ordering ---------------------------------------------------------------------------===//

static std::strong_ordering compareAtoms(const Dim::AtomRef &a, const Dim::AtomRef &b) {
  if (a == b)
    return std::strong_ordering::equal;
  if (auto order = std::tie(a->kind, a->name) <=> std::tie(b->kind, b->name); order != 0)
    return order;
  if (a->kind == Atom::Kind::Symbol)
    return a->range <=> b->range;
  auto order = Dim::compare(a->lhs, b->lhs);
  return order != 0 ? order : Dim::compare(a->rhs, b->rhs);
}

static bool atomLess(const Dim::AtomRef &a, const Dim::AtomRef &b) {
  return compareAtoms(a, b) < 0;
}

/// Graded lexicographic order, which long division relies on.
static std::strong_ordering compareFactors(const Factors &a, const Factors &b) {
  if (a.size() != b.size())
    return b.size() <=> a.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(),
                                                compareAtoms);
}

std::strong_ordering Dim::compare(const Dim &a, const Dim &b) {
  if (a.sum != b.sum) {
    auto order = std::lexicographical_compare_three_way(
        a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
        [](const Term &x, const Term &y) {
          auto order = compareFactors(x.factors, y.factors);
          return order != 0 ? order : x.coefficient <=> y.coefficient;
        });
    if (order != 0)
      return order;
  }
  return a.offset <=> b.offset;
}

llvm::hash_code hash_value(const Dim &dim) {
  llvm::hash_code hash = llvm::hash_value(dim.constantTerm());
  for (const Term &term : dim.terms())
    for (const Dim::AtomRef &atom : term.factors)
      hash = llvm::hash_combine(hash, term.coefficient, atom->name, atom->lhs, atom->rhs);
  return hash;
}

//===--- Polynomials ------------------------------------------------------------------------===//

Dim::Dim(AtomRef atom) : sum(std::make_shared<std::vector<Term>>(1, Term{1, {std::move(atom)}})) {}

Dim Dim::symbol(StringRef name, Range range) {
  return Dim(std::make_shared<Atom>(Atom{Atom::Kind::Symbol, name.str(), 0, 0, range}));
}

Dim Dim::fromTerms(std::vector<Term> terms, int64_t constant) {
  llvm::sort(terms,
             [](const Term &a, const Term &b) { return compareFactors(a.factors, b.factors) < 0; });
  std::vector<Term> merged;
  for (Term &term : terms) {
    if (term.factors.empty())
      constant = checked(wide(constant) + term.coefficient);
    else if (!merged.empty() && compareFactors(merged.back().factors, term.factors) == 0)
      merged.back().coefficient = checked(wide(merged.back().coefficient) + term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  llvm::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  Dim result = constant;
  if (!merged.empty())
    result.sum = std::make_shared<std::vector<Term>>(std::move(merged));
  return result;
}

/// The terms, with the constant as one that has no factors.
static std::vector<Term> allTerms(const Dim &dim) {
  std::vector<Term> terms = dim.terms().vec();
  if (dim.constantTerm() != 0)
    terms.push_back({dim.constantTerm(), {}});
  return terms;
}

const Atom *Dim::asAtom() const {
  if (offset != 0 || terms().size() != 1)
    return nullptr;
  const Term &term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

bool Dim::isSymbol() const { return asAtom() && asAtom()->kind == Atom::Kind::Symbol; }

Dim operator+(const Dim &a, const Dim &b) {
  int64_t constant = checked(wide(a.offset) + b.offset);
  if (a.sum && b.sum) {
    std::vector<Term> terms = *a.sum;
    llvm::append_range(terms, *b.sum);
    return Dim::fromTerms(std::move(terms), constant);
  }
  Dim result = a.sum ? a : b;
  result.offset = constant;
  return result;
}

Dim operator-(const Dim &a, const Dim &b) {
  if (a.isConstant() && b.isConstant())
    return checked(wide(a.offset) - b.offset);
  return a + -b;
}

Dim operator*(const Dim &a, const Dim &b) {
  if (a.isConstant() && b.isConstant())
    return checked(wide(a.offset) * b.offset);
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::vector<Term> terms, right = allTerms(b);
  for (const Term &x : allTerms(a)) {
    for (const Term &y : right) {
      Factors factors;
      std::ranges::merge(x.factors, y.factors, std::back_inserter(factors), atomLess);
      terms.push_back({checked(wide(x.coefficient) * y.coefficient), std::move(factors)});
    }
  }
  return Dim::fromTerms(std::move(terms), 0);
}

std::optional<Dim> divideExactly(const Dim &a, const Dim &b) {
  if (b == 0)
    return std::nullopt;
  Term divisor = allTerms(b).front();
  Dim quotient = 0;
  for (Dim rest = a; rest != 0;) {
    Term lead = allTerms(rest).front();
    if (wide(lead.coefficient) % divisor.coefficient != 0 ||
        !std::ranges::includes(lead.factors, divisor.factors, atomLess))
      return std::nullopt;
    Term part{checked(wide(lead.coefficient) / divisor.coefficient), {}};
    std::ranges::set_difference(lead.factors, divisor.factors, std::back_inserter(part.factors),
                                atomLess);
    Dim step = Dim::fromTerms({part}, 0);
    quotient += step;
    rest = rest - step * b;
  }
  return quotient;
}

//===--- Ranges -----------------------------------------------------------------------------===//

static bool isUnbounded(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

static int64_t saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, INT64_MIN, INT64_MAX));
}

static Range multiply(Range a, Range b) {
  auto times = [](int64_t x, int64_t y) {
    // Doubled, so that a negated "unbounded" still saturates.
    return saturate(wide(saturate(wide(x) * y)) * (isUnbounded(x) || isUnbounded(y) ? 2 : 1));
  };
  auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Range Dim::range() const {
  Range total{offset, offset};
  for (const Term &term : terms()) {
    Range part{term.coefficient, term.coefficient};
    for (const AtomRef &atom : term.factors)
      part = multiply(part, atom->range);
    total.low = std::min(total.low, part.low) == INT64_MIN ? INT64_MIN
                                                           : saturate(wide(total.low) + part.low);
    total.high = std::max(total.high, part.high) == INT64_MAX
                     ? INT64_MAX
                     : saturate(wide(total.high) + part.high);
  }
  return total;
}

/// Goes beyond ranges by replacing one atom with what bounds it, at most `depth` times.
static bool provablyNonNegative(const Dim &dim, int depth) {
  Range range = dim.range();
  if (range.low >= 0 || range.high < 0 || depth == 0)
    return range.low >= 0;
  for (const Term &term : dim.terms()) {
    const Atom &atom = *term.factors.front();
    if (term.factors.size() != 1 || atom.kind == Atom::Kind::Symbol)
      continue;
    int64_t scale = term.coefficient;
    Dim rest = dim - Dim::fromTerms({term}, 0);
    auto holds = [&](const Dim &bound) { return provablyNonNegative(bound, depth - 1); };
    if (atom.kind == Atom::Kind::FloorDiv) {
      if (atom.rhs.isConstant() &&
          holds(rest * atom.rhs + scale * (scale > 0 ? atom.lhs - atom.rhs + 1 : atom.lhs)))
        return true;
      continue;
    }
    bool needsBoth = (atom.kind == Atom::Kind::Min) == (scale > 0);
    bool left = holds(rest + scale * atom.lhs);
    if (left == needsBoth ? holds(rest + scale * atom.rhs) : left)
      return true;
  }
  return false;
}

bool provablyAtMost(const Dim &a, const Dim &b) {
  if (a.range().high <= b.range().low && (a.range().high < INT64_MAX || b.isConstant()))
    return true;
  try {
    return provablyNonNegative(b - a, /*depth=*/3);
  } catch (const ModelError &) {
    // An overflow on the way only means that this proof failed.
    return false;
  }
}

//===--- Atoms ------------------------------------------------------------------------------===//

static Dim makeAtom(Atom::Kind kind, const Dim &lhs, const Dim &rhs, Range range) {
  if (range.low == range.high)
    return range.low;
  return Dim(std::make_shared<Atom>(Atom{kind, "", lhs, rhs, range}));
}

static Dim floorDivByPositive(const Dim &a, int64_t divisor) {
  // Whole multiples of the divisor move out of the division.
  std::vector<Term> whole, partial;
  int64_t remainder = llvm::mod(a.constantTerm(), divisor);
  int64_t common = divisor;
  for (const Term &term : a.terms()) {
    int64_t excess = term.coefficient % divisor;
    if (excess == 0)
      whole.push_back({term.coefficient / divisor, term.factors});
    else
      partial.push_back(term);
    common = std::gcd(common, excess);
  }
  Dim quotient = Dim::fromTerms(whole, llvm::divideFloorSigned(a.constantTerm(), divisor));
  if (partial.empty())
    return quotient;

  for (Term &term : partial)
    term.coefficient /= common;
  divisor /= common;
  remainder /= common;
  Dim variable = Dim::fromTerms(partial, 0);
  // Nested divisions merge, which keeps the sizes along a chain of strided layers flat.
  if (const Atom *inner = variable.asAtom();
      inner && inner->kind == Atom::Kind::FloorDiv && inner->rhs.isConstant())
    return quotient + floorDiv(inner->lhs + remainder * inner->rhs, inner->rhs * divisor);

  Dim rest = variable + remainder;
  auto divide = [&](int64_t bound) {
    return isUnbounded(bound) ? bound : llvm::divideFloorSigned(bound, divisor);
  };
  return quotient + makeAtom(Atom::Kind::FloorDiv, rest, divisor,
                             {divide(rest.range().low), divide(rest.range().high)});
}

Dim floorDiv(const Dim &a, const Dim &b) {
  if (std::optional<int64_t> divisor = b.constant()) {
    if (*divisor == 0)
      return 0;
    return *divisor > 0 ? floorDivByPositive(a, *divisor) : floorDiv(-a, -b);
  }
  if (std::optional<Dim> exact = divideExactly(a, b))
    return *exact;
  bool nonNegative = a.range().low >= 0 && b.range().low >= 0;
  return makeAtom(Atom::Kind::FloorDiv, a, b,
                  nonNegative ? Range{0, a.range().high} : Range::any());
}

Dim ceilDiv(const Dim &a, const Dim &b) { return floorDiv(a + b - 1, b); }

Dim floorMod(const Dim &a, const Dim &b) { return a - floorDiv(a, b) * b; }

static Dim extremum(Atom::Kind kind, const Dim &a, const Dim &b) {
  bool isMin = kind == Atom::Kind::Min;
  if (provablyAtMost(a, b))
    return isMin ? a : b;
  if (provablyAtMost(b, a))
    return isMin ? b : a;
  auto pick = [&](int64_t x, int64_t y) { return isMin ? std::min(x, y) : std::max(x, y); };
  Range range{pick(a.range().low, b.range().low), pick(a.range().high, b.range().high)};
  // Constants sort first, but read best last.
  return Dim::compare(a, b) > 0 ? makeAtom(kind, a, b, range) : makeAtom(kind, b, a, range);
}

Dim min(const Dim &a, const Dim &b) { return extremum(Atom::Kind::Min, a, b); }
Dim max(const Dim &a, const Dim &b) { return extremum(Atom::Kind::Max, a, b); }

//===--- Traversal --------------------------------------------------------------------------===//

int64_t Dim::complexity() const {
  int64_t count = 0;
  for (const Term &term : terms())
    for (const AtomRef &atom : term.factors)
      count += 1 + atom->lhs.complexity() + atom->rhs.complexity();
  return count;
}

Dim Dim::substitute(function_ref<Dim(const Dim &)> replacement) const {
  Dim total = offset;
  for (const Term &term : terms()) {
    Dim part = term.coefficient;
    for (const AtomRef &atom : term.factors) {
      if (atom->kind == Atom::Kind::Symbol) {
        part *= replacement(Dim(atom));
        continue;
      }
      Dim lhs = atom->lhs.substitute(replacement), rhs = atom->rhs.substitute(replacement);
      part *=
          atom->kind == Atom::Kind::FloorDiv ? floorDiv(lhs, rhs) : extremum(atom->kind, lhs, rhs);
    }
    total += part;
  }
  return total;
}

void Dim::forEachSymbol(function_ref<void(const Dim &)> visit) const {
  for (const Term &term : terms()) {
    for (const AtomRef &atom : term.factors) {
      if (atom->kind == Atom::Kind::Symbol)
        visit(Dim(atom));
      atom->lhs.forEachSymbol(visit);
      atom->rhs.forEachSymbol(visit);
    }
  }
}

Dim product(ArrayRef<Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies<>());
}

std::optional<SmallVector<int64_t, 4>> constantValues(ArrayRef<Dim> dims) {
  SmallVector<int64_t, 4> values;
  for (const Dim &dim : dims) {
    if (!dim.isConstant())
      return std::nullopt;
    values.push_back(dim.constantTerm());
  }
  return values;
}

} // namespace glassine
