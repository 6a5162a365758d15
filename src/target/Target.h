#pragma once

#include "ir/ops/Dots.h"
#include "target/Architecture.h"

#include <memory>
#include <string>
#include <vector>

namespace llvm {
class TargetMachine;
}

namespace glassine {

/// All that planning knows of a CPU.
struct Target {
  /// The CPU that LLVM knows by that name. "" is the host's CPU or, for another architecture, its
  /// baseline. Throws `Error` for a name that the architecture lacks.
  static Target named(StringRef cpu, Architecture architecture = hostArchitecture());

  std::unique_ptr<llvm::TargetMachine> createMachine() const;

  /// How many values of `dtype` a vector register holds while they are computed on.
  int64_t lanes(DType dtype) const { return vectorBytes / std::max<int64_t>(byteWidth(dtype), 4); }

  /// How many sums a vector of that dot product holds.
  int64_t lanes(const Dot &dot) const {
    return dot.kind == DotKind::Fma ? lanes(dot.sum) : dotBytes / byteWidth(dot.sum);
  }
  bool has(DotKind kind) const { return llvm::is_contained(dots, kind); }

  Architecture architecture{};
  std::string triple, cpu;
  /// What differs from the CPU's defaults, in LLVM's form: a virtual machine may hide features.
  std::string featureChanges;
  /// Every feature that code may use, by LLVM's names.
  std::vector<std::string> features;

  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  bool hasFma = false;
  /// The dot products that it has instructions for beside `Fma`, and the width of their vectors.
  /// Those of integers come first, and the first is the best that is exact for any weights.
  std::vector<DotKind> dots;
  int64_t dotBytes = 16;
  /// The cycles from one multiplication of such vectors of integers to the next.
  double integerMultiplyCycles = 0.5;
  /// Whether LLVM loads two neighbouring scalars with one instruction, so that the second occupies
  /// a register until it is used.
  bool pairsLoads = false;
  /// The second-level cache of a typical core with these vectors. It is not asked of the host, so
  /// that a CPU name means the same code everywhere.
  int64_t cacheBytes = 0;
};

} // namespace glassine
