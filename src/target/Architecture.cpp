#include "target/Architecture.h"

#include "support/Error.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace glassine {

StringRef tripleOf(Architecture architecture) {
  return architecture == Architecture::X86 ? "x86_64-linux-gnu" : "aarch64-linux-gnu";
}

Architecture hostArchitecture() { return architectureNamed(llvm::sys::getProcessTriple()); }

Architecture architectureNamed(StringRef triple) {
  if (triple.empty())
    return hostArchitecture();
  llvm::Triple parsed(llvm::Triple::normalize(triple));
  bool isGlibc = parsed.isOSLinux() && (parsed.getEnvironment() == llvm::Triple::GNU ||
                                        parsed.getEnvironmentName().empty());
  for (Architecture known : {Architecture::X86, Architecture::AArch64})
    if ((isGlibc || !triple.contains('-')) &&
        parsed.getArch() == llvm::Triple(tripleOf(known)).getArch())
      return known;
  fail<Error>("there is no target '{0}'; choose from {1}, {2}", triple, tripleOf(Architecture::X86),
              tripleOf(Architecture::AArch64));
}

} // namespace glassine
