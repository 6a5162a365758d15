#pragma once

#include "codegen/trace/Sites.h"
#include "tensor/Tensor.h"

namespace glassine::trace {

/// One element of memory, or one lane of a variable: the same in every run of the same code.
struct Cell {
  static constexpr int64_t scratch = -1, variable = -2;
  /// An index into `Instrumentation::buffers`, or one of the above.
  int64_t buffer;
  /// In bytes, for memory.
  int64_t position;

  auto operator<=>(const Cell &) const = default;
};

/// The state of a running kernel, as its notifications show it.
class Frame {
public:
  explicit Frame(const Instrumentation &code) : code(code) {}

  /// Moves on to a notification.
  void enter(const Site &site, const std::byte *values);

  int64_t integer(const Recorded &place, int64_t lane = 0) const;
  /// The recorded value of one lane, as a tensor of rank 0.
  Tensor scalar(const Recorded &place, int64_t lane) const;

  bool isActive(const Term &term, int64_t lane) const;
  /// The cell of a term that is an element or a variable.
  Cell cellOf(const Term &term, int64_t lane) const;
  const std::byte *addressOf(const Access &access, int64_t lane) const;
  Extents indicesOf(const Access &access, int64_t lane) const;

  /// Goes through `Lanes` and `Choice` terms to the one that gives a lane its value.
  std::pair<const Term *, int64_t> resolve(const Term &term, int64_t lane) const;
  /// Visits the cells that a lane of an expression reads.
  void forEachOperand(const Term &term, int64_t lane, function_ref<void(Cell)> visit) const;

  /// The number of the current unit: a kernel's run is divided into one unit for each iteration of
  /// an outermost loop.
  int64_t unit() const { return unitCount; }

private:
  const Instrumentation &code;
  const std::byte *block = nullptr;
  /// Each buffer's address, and its number.
  SmallVector<std::pair<int64_t, int64_t>> bases;
  int64_t unitCount = 0;
};

/// Hears the notifications of one run.
using Listener = function_ref<void(const Site &, const Frame &)>;

} // namespace glassine::trace
