#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// What the machine offers to this process.
namespace glassine::runtime {

/// The features, by LLVM's names, that may appear in `Program::cpuFeatures`. They are all those
/// whose instructions LLVM may choose for the code that Glassine generates.
std::vector<std::string_view> checkableCpuFeatures();

/// Whether the CPU and the operating system support a feature. False if it is not checkable.
bool hostHasFeature(std::string_view name);

/// The number of CPUs, rounded up, to which control groups limit this process, if they do.
/// `root` is put before the paths in /proc and /sys.
std::optional<size_t> cpuQuota(const std::string &root = "");

/// As many threads as the affinity mask and the quota can keep busy.
size_t defaultThreadCount();

} // namespace glassine::runtime
