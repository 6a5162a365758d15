#include "import/specialize/Assumptions.h"

#include "interp/Interpreter.h"
#include "support/Error.h"

namespace glassine {

Condition Condition::negated() const {
  if (relation == Relation::AtMost)
    return isAtMost(rhs + 1, lhs);
  return {lhs, relation == Relation::Equal ? Relation::NotEqual : Relation::Equal, rhs};
}

//===--- Symbols ----------------------------------------------------------------------------===//

Dim Assumptions::newSymbol(StringRef name, Range range) {
  std::string unique = name.str();
  while (!names.try_emplace(unique, names.size()).second)
    unique = format("{0}_{1}", name, ++lastSuffixes[name] + 1);
  return Dim::symbol(unique, range);
}

bool Assumptions::isOpaque(const Dim &dim) const {
  bool found = false;
  dim.forEachSymbol([&](const Dim &symbol) { found |= opaque.contains(symbol); });
  return found;
}

//===--- Proofs -----------------------------------------------------------------------------===//

namespace {
/// A condition as "`variable` is within `range`" or, for `NotEqual`, outside it.
struct Constraint {
  Dim variable;
  Range range;
};
} // namespace

static std::optional<Constraint> constraintOf(const Condition &condition) try {
  Dim difference = condition.lhs - condition.rhs;
  if (difference.isConstant())
    return std::nullopt;
  bool isFlipped = difference.terms().front().coefficient < 0;
  if (isFlipped)
    difference = -difference;
  int64_t bound = (-Dim(difference.constantTerm())).constantTerm();
  Range range{bound, bound};
  if (condition.relation == Relation::AtMost)
    range = isFlipped ? Range{bound, INT64_MAX} : Range{INT64_MIN, bound};
  return Constraint{difference + bound, range};
} catch (const ModelError &) {
  // Constants near the ends of int64 overflow, and nothing need be remembered about them.
  return std::nullopt;
}

static bool provablyLess(const Dim &a, const Dim &b) {
  if (a.isConstant())
    return a != INT64_MAX && provablyAtMost(a + 1, b);
  return b.constantTerm() != INT64_MIN && provablyAtMost(a, b - 1);
}

static std::optional<bool> proveByRanges(const Condition &condition) {
  const auto &[lhs, relation, rhs] = condition;
  if (relation == Relation::AtMost) {
    if (provablyAtMost(lhs, rhs))
      return true;
    return provablyLess(rhs, lhs) ? std::optional(false) : std::nullopt;
  }
  if (lhs == rhs || (provablyAtMost(lhs, rhs) && provablyAtMost(rhs, lhs)))
    return relation == Relation::Equal;
  if (provablyLess(lhs, rhs) || provablyLess(rhs, lhs))
    return relation == Relation::NotEqual;
  return std::nullopt;
}

std::optional<bool> Assumptions::proveByGuards(const Condition &condition) const {
  std::optional<Constraint> constraint = constraintOf(condition);
  auto found = constraint ? facts.find(constraint->variable) : facts.end();
  if (found == facts.end())
    return std::nullopt;
  const auto &[known, excluded] = found->second;
  Range asked = constraint->range;
  bool wantsInside = condition.relation != Relation::NotEqual;
  if (asked.low <= known.low && known.high <= asked.high)
    return wantsInside;
  if (known.high < asked.low || asked.high < known.low ||
      (asked.low == asked.high && excluded.contains(asked.low)))
    return !wantsInside;
  return std::nullopt;
}

std::optional<bool> Assumptions::prove(const Condition &condition) const {
  std::optional<bool> answer = proveByRanges(condition);
  return answer ? answer : proveByGuards(condition);
}

void Assumptions::know(const Condition &condition) {
  std::optional<Constraint> constraint = constraintOf(condition);
  if (!constraint)
    return;
  const auto &[variable, range] = *constraint;
  auto [entry, isNew] = facts.try_emplace(variable, Fact{variable.range()});
  Fact &fact = entry->second;
  if (regionDepth > 0)
    changes.emplace_back(variable, isNew ? std::nullopt : std::optional(fact));
  if (condition.relation == Relation::NotEqual)
    fact.excluded.insert(range.low);
  else
    fact.range = {std::max(fact.range.low, range.low), std::min(fact.range.high, range.high)};
}

Dim Assumptions::least(const Dim &a, const Dim &b) const {
  return proves(isAtMost(a, b)) ? a : proves(isAtMost(b, a)) ? b : min(a, b);
}

Dim Assumptions::greatest(const Dim &a, const Dim &b) const {
  return proves(isAtMost(b, a)) ? a : proves(isAtMost(a, b)) ? b : max(a, b);
}

//===--- Guards -----------------------------------------------------------------------------===//

std::optional<bool> Assumptions::askWitness(const Condition &condition) const {
  std::optional<int64_t> lhs = witnessValues.lookup(condition.lhs);
  std::optional<int64_t> rhs = witnessValues.lookup(condition.rhs);
  if (!hasWitness() || !lhs || !rhs)
    return std::nullopt;
  return holds(*lhs, condition.relation, *rhs);
}

bool Assumptions::predict(const Condition &condition, bool likely) const {
  return prove(condition).value_or(askWitness(condition).value_or(likely));
}

llvm::SaveAndRestore<Assumptions::Site> Assumptions::enterSite(StringRef name) {
  return {site, Site{site.path + "/" + name.str()}};
}

llvm::SaveAndRestore<Assumptions::Site> Assumptions::enterNumberedSite() {
  return enterSite(std::to_string(site.count++));
}

bool Assumptions::decide(const Condition &condition, bool likely, StringRef reason) {
  // A question that has a proof takes a number too, since another variant may have to ask it.
  int64_t number = site.count++;
  if (std::optional<bool> proof = prove(condition))
    return *proof;
  bool answer = predict(condition, likely);
  std::optional<Guess> guess;
  if (isOpaque(condition.lhs) || isOpaque(condition.rhs)) {
    std::string question = format("{0} #{1} {2}", site.path, number, reason);
    std::optional<bool> unrefuted = specialization.answerTo(question, answer);
    if (!unrefuted) {
      ++varyingCount;
      throw ModelError("its rank differs within one run");
    }
    answer = *unrefuted;
    guess = guessOf(question, answer);
    if (!specialization.refuted.contains(guessOf(question, !answer)))
      guesses.push_back(*guess);
  } else {
    assumedShapes |= !hasWitness();
  }
  guard(answer ? condition : condition.negated(), reason, guess);
  return answer;
}

bool Assumptions::presume(const Condition &condition, StringRef reason) {
  if (isOpaque(condition.lhs) || isOpaque(condition.rhs))
    return proves(condition);
  bool answer = predict(condition, /*likely=*/true);
  if (answer)
    require(condition, reason);
  return answer;
}

void Assumptions::require(const Condition &condition, StringRef reason) {
  guard(condition, reason, std::nullopt);
}

void Assumptions::guard(const Condition &condition, StringRef reason, std::optional<Guess> guess) {
  const auto &[lhs, relation, rhs] = condition;
  std::optional<bool> proof = prove(condition);
  if (proof == true)
    return;
  if (regionDepth == 0 && askWitness(condition) == false)
    fail<InputError>("{0}: {1}\n  {2}", describe(blamedNode(cursor.origin)), reason,
                     describeUnmet(lhs, relation, rhs, witnessValues));
  if (proveByRanges(condition) == false)
    throw ModelError(reason.str());
  // If only earlier guards rule the condition out, one of those assumed wrongly. Every run then
  // fails a guard, and so leads to a better variant.
  if (!proof)
    know(condition);
  cursor.emit().guard(lhs, relation, rhs, reason, guess);
}

//===--- Regions ----------------------------------------------------------------------------===//

Assumptions::Snapshot Assumptions::enterRegion() {
  ++regionDepth;
  return {changes.size(), names.size(), guesses.size(), assumedShapes};
}

void Assumptions::leaveRegion(const Snapshot &before) {
  --regionDepth;
  for (; changes.size() > before.changes; changes.pop_back()) {
    auto &[variable, fact] = changes.back();
    if (fact)
      facts[variable] = std::move(*fact);
    else
      facts.erase(variable);
  }
}

void Assumptions::forgetGuesses(const Snapshot &before) {
  guesses.resize(before.guesses);
  assumedShapes = before.assumedShapes;
}

bool Assumptions::isOlder(const Dim &dim, const Snapshot &snapshot) const {
  bool all = true;
  dim.forEachSymbol(
      [&](const Dim &symbol) { all &= names.lookup(symbol.asAtom()->name) < snapshot.symbols; });
  return all;
}

} // namespace glassine
