#include "runtime/host/Host.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <sched.h>
#include <sys/auxv.h>

namespace glassine::runtime {
namespace {

struct Feature {
  std::string_view name;
  bool present;
};

/// The features of both architectures, which share no name. Linux reports each of ARM's as one bit,
/// numbered from AT_HWCAP on into AT_HWCAP2.
auto hostFeatures() {
#ifdef __x86_64__
  __builtin_cpu_init();
#define X86(name) Feature{name, __builtin_cpu_supports(name)}
#define ARM(name, bit) Feature{name, false}
#else
  uint64_t reported = (getauxval(AT_HWCAP) & UINT32_MAX) | getauxval(AT_HWCAP2) << 32;
#define X86(name) Feature{name, false}
#define ARM(name, bit) Feature{name, (reported >> (bit) & 1) != 0}
#endif
  // clang-format off
  return std::array{
      X86("sse3"), X86("ssse3"), X86("sse4.1"), X86("sse4.2"), X86("sse4a"),
      X86("popcnt"), X86("lzcnt"), X86("bmi"), X86("bmi2"), X86("tbm"),
      X86("movbe"), X86("gfni"), X86("avx"), X86("avx2"), X86("f16c"),
      X86("fma"), X86("fma4"), X86("xop"), X86("avxvnni"), X86("avxvnniint8"),
      X86("avxvnniint16"), X86("avxifma"), X86("avxneconvert"), X86("avx512f"),
      X86("avx512vl"), X86("avx512bw"), X86("avx512dq"), X86("avx512cd"),
      X86("avx512vbmi"), X86("avx512vbmi2"), X86("avx512ifma"), X86("avx512vnni"),
      X86("avx512bitalg"), X86("avx512vpopcntdq"), X86("avx512bf16"),
      X86("avx512fp16"),
      ARM("neon", 1), ARM("lse", 8), ARM("fullfp16", 10), ARM("rdm", 12), ARM("jsconv", 13),
      ARM("complxnum", 14), ARM("sha3", 17), ARM("dotprod", 20), ARM("fp16fml", 23),
      ARM("fptoint", 32 + 8), ARM("i8mm", 32 + 13), ARM("bf16", 32 + 14)};
  // clang-format on
#undef X86
#undef ARM
}

/// The file's lines, or none if it cannot be read.
std::vector<std::string> readLines(const std::string &path) {
  std::vector<std::string> lines;
  if (FILE *file = std::fopen(path.c_str(), "re")) {
    for (char line[4096]; std::fscanf(file, " %4095[^\n]", line) == 1;)
      lines.emplace_back(line);
    std::fclose(file);
  }
  return lines;
}

/// The limit on one control group. Version 2 keeps both numbers in one file, and version 1 in two;
/// they spell no limit as "max" and as -1.
std::optional<size_t> quotaOf(const std::string &group) {
  std::string text;
  for (const char *file : {"/cpu.max", "/cpu.cfs_quota_us", "/cpu.cfs_period_us"})
    for (const std::string &line : readLines(group + file))
      text += line + " ";
  char *rest = nullptr;
  long quota = std::strtol(text.c_str(), &rest, 10);
  long period = std::strtol(rest, nullptr, 10);
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return (quota + period - 1) / period;
}

} // namespace

std::vector<std::string_view> checkableCpuFeatures() {
  std::vector<std::string_view> names;
  for (Feature feature : hostFeatures())
    names.push_back(feature.name);
  return names;
}

bool hostHasFeature(std::string_view name) {
  return std::ranges::any_of(
      hostFeatures(), [&](Feature feature) { return feature.present && feature.name == name; });
}

std::optional<size_t> cpuQuota(const std::string &root) {
  std::optional<size_t> tightest;
  // Each line is ID:CONTROLLERS:PATH, with no controllers in version 2.
  for (const std::string &line : readLines(root + "/proc/self/cgroup")) {
    size_t first = line.find(':') + 1, second = line.find(':', first);
    std::string controllers = "," + line.substr(first, second - first) + ",";
    bool version1 = controllers.find(",cpu,") != std::string::npos;
    if (!version1 && controllers != ",,")
      continue;
    // Every ancestor's limit binds too, and a container sees its own group at the top.
    std::string mount = root + (version1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup");
    std::string group = mount + line.substr(second + 1);
    for (; group.size() >= mount.size(); group.resize(group.rfind('/')))
      if (std::optional<size_t> quota = quotaOf(group))
        tightest = std::min(*quota, tightest.value_or(*quota));
  }
  return tightest;
}

size_t defaultThreadCount() {
  // Room for the 8192 CPUs that Linux can be built for.
  cpu_set_t mask[8192 / CPU_SETSIZE];
  size_t cpus = sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask) : 1;
  return std::min(cpus, cpuQuota().value_or(cpus));
}

} // namespace glassine::runtime
