#pragma once

#include "codegen/generators/common/Sink.h"
#include "passes/Decisions.h"

namespace glassine {

/// Writes the loops of one kind of kernel, as its schedule says. It divides the results into
/// regions, called units, and computes any one of them from the kernel's sources into the sink. The
/// caller owns the loop over the units.
///
/// Each sum is made by one unit, in a fixed order. That is why results never depend on the number
/// of threads.
class Generator {
public:
  /// A constructor may emit code, which runs once before a thread's units.
  explicit Generator(Kernel &kernel)
      : kernel(kernel), emit(kernel.emit), shape(kernel.shape), sink(kernel) {}
  virtual ~Generator() = default;

  virtual Dim unitCount() const = 0;
  /// The tasks that wait for all those before them, and so can read what those left in the shared
  /// scratch memory. A generator that has such memory has at least one.
  virtual Shape barriers() const { return {}; }
  /// What keeps these loops from the machine's limits, if the schedule shows it.
  virtual std::string handicap() const { return ""; }
  /// The rewrite that makes these loops round more than the kernel's ops would one by one.
  virtual std::optional<Rewrite> approximation() const { return {}; }
  /// The units from `firstUnit` on have just run in order, and left their scratch memory as it was.
  virtual void emitUnit(Index unit, Index firstUnit) = 0;
  /// The units in [first, end), in order.
  virtual void emitUnits(Index first, Index end) {
    emit.loop(first, end, 1, [&](Index unit) { emitUnit(unit, first); });
  }

protected:
  Kernel &kernel;
  Emitter &emit;
  /// The shape that the loops run over.
  ArrayRef<Dim> shape;
  Sink sink;
};

/// The handicap of loops whose vectors hold that many channels, if they leave many lanes idle.
std::string idleLanes(const Dim &channels, int64_t width);

#define GLASSINE_KIND(Name)                                                                        \
  std::unique_ptr<Generator> makeGenerator(Kernel &kernel, Name##Schedule schedule);
#include "plan/kinds/Kinds.def"

} // namespace glassine
