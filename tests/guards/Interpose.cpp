// Takes the place of the last two steps of a compilation, to send each launch through
// GuardedLaunch.cpp. The kernels are the product's own.

#include "GuardedLaunch.h"
#include "codegen/link/Link.h"
#include "codegen/lower/Backend.h"
#include "runtime/Program.h"
#include "support/Error.h"
#include "support/Files.h"

#include <dlfcn.h>

namespace glassine {

/// The product's own definition of a function of this file.
template <typename Function>
static Function *original(Function *replacement) {
  Dl_info symbol = {};
  dladdr(reinterpret_cast<void *>(replacement), &symbol);
  return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, symbol.dli_sname));
}

static void redirect(runtime::Launch &launch, uint32_t standIn, runtime::Program &program) {
  auto constant = [&](int64_t value) {
    program.dims.push_back({.constant = value});
    return static_cast<runtime::Slot>(program.dims.size() - 1);
  };
  std::vector<runtime::Slot> dims = {constant(launch.kernel), launch.tasks, launch.scratchBytes,
                                     launch.sharedBytes, constant(std::ssize(launch.buffers))};
  if (std::ssize(launch.barriers) > GuardedLaunch::maxBarriers)
    throw InternalError("a kernel has more barriers than a guarded launch");
  dims.insert(dims.end(), GuardedLaunch::maxBarriers - launch.barriers.size(), constant(0));
  llvm::append_range(dims, std::exchange(launch.barriers, {}));
  for (runtime::BufferId id : launch.buffers) {
    const runtime::Buffer &buffer = program.buffers[id];
    const runtime::DimExpr &bytes = program.dims[buffer.bytes];
    bool isUnknown = buffer.storage == runtime::Buffer::Storage::Heap &&
                     bytes.kind == runtime::DimExpr::Kind::Constant && bytes.constant == 0;
    dims.push_back(isUnknown ? constant(GuardedLaunch::unknownSize) : buffer.bytes);
  }
  launch.dims.insert(launch.dims.begin(), dims.begin(), dims.end());
  launch.kernel = standIn;
  launch.tasks = constant(1);
}

std::string compileImage(StringRef program, ArrayRef<std::string> kernels, const Target &target) {
  runtime::Program changed = runtime::decode(program.data(), program.size());
  for (runtime::Step &step : changed.steps)
    if (auto *launch = std::get_if<runtime::Launch>(&step))
      redirect(*launch, kernels.size(), changed);
  std::vector<std::string> functions = kernels;
  functions.emplace_back("glassine_guarded_launch");
  return original(compileImage)(runtime::encode(changed), functions, target);
}

void linkLibrary(ArrayRef<std::string> objects, Architecture architecture, StringRef modelName,
                 StringRef outputPath) {
  std::vector<std::string> all = objects;
  all.emplace_back(mapFile(GUARDED_LAUNCH_OBJECT).bytes);
  original(linkLibrary)(all, architecture, modelName, outputPath);
}

} // namespace glassine
