#pragma once

#include "glassine/custom_ops.h"
#include "runtime/Kernel.h"
#include "runtime/Program.h"
#include "runtime/memory/Memory.h"

#include <span>

namespace glassine::runtime {

/// What all the contexts of a model share. It never changes once made.
class Model {
public:
  /// Checks the CPU and maps the weights. Throws `Failure`.
  Model(const Image &image, const std::string &weightsPath,
        std::span<const glassine_custom_op> ops = {});
  Model(const Model &) = delete;

  /// The start of the payload, which is read-only.
  std::byte *weights() const;

  const Program program;
  void *const *const functions;
  /// For each of the program's steps, the number of steps before it that hooks see.
  std::vector<uint32_t> stepNumbers;
  size_t callSites = 0;
  /// For each call site, the custom op that it calls, if any.
  std::vector<glassine_custom_op> customOps;
  glassine_signature signature = {};
  std::vector<glassine_cache> caches;

private:
  void checkCpu() const;
  void describePorts();
  void bindCustomOps(std::span<const glassine_custom_op> ops);

  Mapping weightsFile;
  /// What `signature` points to.
  std::vector<glassine_port> ports;
  std::vector<std::vector<int64_t>> portDims;
  std::vector<std::vector<const char *>> portDimNames;
};

} // namespace glassine::runtime
