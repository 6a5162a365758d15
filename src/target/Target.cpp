#include "target/Target.h"

#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <mutex>

namespace glassine {

static const llvm::Target &backendFor(const std::string &triple) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
  std::string problem;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(llvm::Triple(triple), problem);
  if (!backend)
    throw InternalError(problem);
  return *backend;
}

static SmallVector<StringRef> cpusOf(Architecture architecture) {
  SmallVector<StringRef> names;
  if (architecture == Architecture::X86)
    llvm::X86::fillValidCPUArchList(names, /*Only64Bit=*/true);
  else
    llvm::AArch64::fillValidCPUArchList(names);
  return names;
}

static void checkCpu(StringRef cpu, Architecture architecture) {
  SmallVector<StringRef> names = cpusOf(architecture);
  if (llvm::is_contained(names, cpu))
    return;
  auto other = architecture == Architecture::X86 ? Architecture::AArch64 : Architecture::X86;
  if (cpu == "host" || llvm::is_contained(cpusOf(other), cpu))
    fail<Error>("the CPU '{0}' is not one of {1}\n  hint: compile for it with --target {2}", cpu,
                tripleOf(architecture), tripleOf(other));
  fail<Error>("unknown CPU '{0}'\n  the names are: {1}", cpu, llvm::join(names, ", "));
}

static SmallVector<std::string> hostFeatureChanges() {
  SmallVector<std::string> changes;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    changes.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(changes);
  return changes;
}

/// The tiles are NEON's. Kernels would gain little by these, and not load where a virtual machine
/// hides them or Linux is too old to report them.
constexpr StringRef unusedArmFeatures =
    "-sve,-sme,-cssc,-mops,-hbc,-faminmax,-lut,-cpa,-cmpbr,-fprcvt";

static std::vector<DotKind> dotsOf(bool isArm, function_ref<bool(StringRef feature)> has) {
  using enum DotKind;
  if (isArm)
    return {has("dotprod") ? S8Quads : S16};
  std::vector<DotKind> dots{S16Pairs};
  if (has("avx512bw") ? has("avx512vnni") : has("avxvnni"))
    dots = {U8Quads, SwappedQuads};
  else if (has("ssse3"))
    dots = {S16Pairs, ShortSums, SwappedShortSums};
  if (has("avx512bw") && has("avx512bf16"))
    dots.push_back(Bf16Pairs);
  return dots;
}

Target Target::named(StringRef cpu, Architecture architecture) {
  bool isArm = architecture == Architecture::AArch64;
  Target target;
  target.architecture = architecture;
  target.triple = llvm::Triple::normalize(tripleOf(architecture));
  SmallVector<std::string> changes;
  if (architecture == hostArchitecture() && (cpu.empty() || cpu == "host")) {
    target.cpu = llvm::sys::getHostCPUName().str();
    changes = hostFeatureChanges();
  } else {
    target.cpu = !cpu.empty() ? cpu.str() : isArm ? "generic" : "x86-64";
    checkCpu(target.cpu, architecture);
  }
  if (isArm)
    changes.emplace_back(unusedArmFeatures);
  target.featureChanges = llvm::join(changes, ",");

  std::unique_ptr<llvm::MCSubtargetInfo> info(
      backendFor(target.triple)
          .createMCSubtargetInfo(target.triple, target.cpu, target.featureChanges));
  for (const llvm::SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures())
    target.features.emplace_back(feature.Key);
  auto has = [&](StringRef feature) { return llvm::is_contained(target.features, feature); };
  target.vectorBytes = has("avx512f") ? 64 : has("avx") ? 32 : 16;
  target.vectorRegisters = isArm || has("avx512f") ? 32 : 16;
  target.hasFma = isArm || has("fma");
  target.dots = dotsOf(isArm, has);
  target.dotBytes = has("avx512bw") ? 64 : has("avx2") ? 32 : 16;
  // The first Zen has one integer multiplier, of 128 bits.
  target.integerMultiplyCycles = target.cpu == "znver1" ? 2 : 0.5;
  target.pairsLoads = isArm;
  target.cacheBytes = has("avx512f") ? 1 << 20 : 512 << 10;
  return target;
}

std::unique_ptr<llvm::TargetMachine> Target::createMachine() const {
  llvm::TargetOptions options;
  // A product and a sum round once only where a generator wrote `vector.fma`.
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<llvm::TargetMachine>(backendFor(triple).createTargetMachine(
      llvm::Triple(triple), cpu, featureChanges, options, llvm::Reloc::PIC_));
}

} // namespace glassine
