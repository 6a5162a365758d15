#pragma once

#include "support/LLVM.h"

#include "llvm/ADT/Hashing.h"

#include <compare>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace llvm {
class raw_ostream;
}

namespace glassine {

/// Inclusive bounds. The extreme values of int64 mean "unbounded".
struct Range {
  int64_t low = 0, high = INT64_MAX;
  static constexpr Range any() { return {INT64_MIN, INT64_MAX}; }
  auto operator<=>(const Range &) const = default;
};

/// An integer expression over symbols: a size, stride or offset. It is kept as a canonical
/// polynomial, so `==` finds most equalities and never claims a false one. Arithmetic that
/// overflows int64 throws `ModelError`.
class Dim {
public:
  /// A factor of a term: a symbol, a floor division, a minimum or a maximum.
  struct Atom;
  using AtomRef = std::shared_ptr<const Atom>;

  struct Term {
    int64_t coefficient;
    /// The factors, sorted. There is at least one.
    SmallVector<AtomRef, 2> factors;
  };

  Dim(int64_t value = 0) : offset(value) {}
  /// A symbol. The name is opaque text.
  static Dim symbol(StringRef name, Range range = {});
  explicit Dim(AtomRef atom);

  bool isConstant() const { return !sum; }
  std::optional<int64_t> constant() const { return sum ? std::nullopt : std::optional(offset); }
  /// The atom, if the dim is nothing else.
  const Atom *asAtom() const;
  bool isSymbol() const;

  /// The dim is `constantTerm()` plus the sum of `terms()`.
  ArrayRef<Term> terms() const { return sum ? ArrayRef<Term>(*sum) : ArrayRef<Term>(); }
  int64_t constantTerm() const { return offset; }

  Range range() const;
  /// The number of atoms that printing it would show. Functions here recurse over those, so
  /// whoever builds dims from a model must keep this bounded.
  int64_t complexity() const;

  /// Rebuilds the dim with each symbol replaced.
  Dim substitute(function_ref<Dim(const Dim &symbol)> replacement) const;
  /// Visits each occurrence of a symbol.
  void forEachSymbol(function_ref<void(const Dim &symbol)> visit) const;

  std::string str() const;

  friend Dim operator+(const Dim &a, const Dim &b);
  friend Dim operator*(const Dim &a, const Dim &b);
  friend Dim operator-(const Dim &a) { return a * -1; }
  friend Dim operator-(const Dim &a, const Dim &b);
  Dim &operator+=(const Dim &other) { return *this = *this + other; }
  Dim &operator*=(const Dim &other) { return *this = *this * other; }

  /// Structural: `a != b` does not mean that their values differ.
  friend bool operator==(const Dim &a, const Dim &b) { return compare(a, b) == 0; }
  /// An arbitrary total order, the same in every process. See `provablyAtMost` for values.
  static std::strong_ordering compare(const Dim &a, const Dim &b);
  struct Less {
    bool operator()(const Dim &a, const Dim &b) const { return compare(a, b) < 0; }
  };

  /// The canonical form of `constant` plus `terms`, which may repeat or cancel.
  static Dim fromTerms(std::vector<Term> terms, int64_t constant);

private:
  int64_t offset = 0;
  /// Highest degree first. Null for a constant.
  std::shared_ptr<const std::vector<Term>> sum;
};

struct Dim::Atom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Min, Max };
  Kind kind;
  std::string name;
  Dim lhs, rhs;
  Range range;
};

/// Rounds down. Where the divisor turns out to be 0 the value is unspecified, but never a trap.
Dim floorDiv(const Dim &a, const Dim &b);
/// `b` must be positive.
Dim ceilDiv(const Dim &a, const Dim &b);
/// The remainder of `floorDiv`.
Dim floorMod(const Dim &a, const Dim &b);
/// The quotient, if `b` divides `a` as a polynomial.
std::optional<Dim> divideExactly(const Dim &a, const Dim &b);
Dim min(const Dim &a, const Dim &b);
Dim max(const Dim &a, const Dim &b);

/// Whether `a <= b` for all values of the symbols. False means "not proved".
bool provablyAtMost(const Dim &a, const Dim &b);

using Shape = SmallVector<Dim, 4>;

/// The dims in a type or attribute, made from whatever an `ArrayRef` can be. It owns them, since
/// the context's allocator would not run their destructors.
struct OwnedDims : Shape {
  OwnedDims(std::initializer_list<Dim> dims = {}) : Shape(dims) {}
  template <std::convertible_to<ArrayRef<Dim>> Dims>
  OwnedDims(const Dims &dims) : Shape(ArrayRef<Dim>(dims)) {}
};

Dim product(ArrayRef<Dim> dims);
/// The values, if every dim is a constant.
std::optional<SmallVector<int64_t, 4>> constantValues(ArrayRef<Dim> dims);
inline Shape toDims(ArrayRef<int64_t> values) { return {values.begin(), values.end()}; }

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Dim &dim);
llvm::hash_code hash_value(const Dim &dim);
inline llvm::hash_code hash_value(const Shape &shape) { return hash_value(ArrayRef(shape)); }

} // namespace glassine
