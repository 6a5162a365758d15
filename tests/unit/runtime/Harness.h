#pragma once

#include "glassine/glassine.h"
#include "runtime/Kernel.h"
#include "runtime/Program.h"

#include <gmock/gmock.h>

namespace glassine::runtime {

/// The number of calls of `operator new` so far.
size_t allocationCount();

void writeFile(const std::string &path, const std::string &bytes);

/// Runs a hand-made program through the C API.
class Harness : public testing::Test {
protected:
  ~Harness() override;

  Slot constant(int64_t value);
  Slot symbol(const std::string &name);
  Slot combine(DimExpr::Kind kind, Slot lhs, Slot rhs);
  /// The size of `count` int64 elements.
  Slot bytesOf(Slot count) { return combine(DimExpr::Kind::Mul, count, constant(8)); }
  BufferId buffer(const std::string &name, Buffer::Storage storage, Slot count);
  /// Ports are int64 vectors.
  BufferId input(const std::string &name, Slot count);
  BufferId output(const std::string &name, Slot count);
  /// Makes a step for one node of the same name, which the caller adds to the program.
  Launch launch(const std::string &name, Kernel kernel, std::vector<BufferId> buffers, Slot tasks);
  /// A step that evaluates the slots made since the last one.
  ComputeDims newDims();

  /// Writes the weights file, opens the model and makes `context`.
  void start(size_t threads = 2);
  glassine_status open(const std::string &path);
  glassine_status run(const std::vector<std::vector<int64_t>> &feeds,
                      const glassine_allocator *allocator = nullptr);
  std::vector<int64_t> result(size_t index = 0) const;
  std::string message() const { return error.message; }
  std::string weightsFile() const;

  const glassine_api &api = *glassine_get_api(GLASSINE_API_VERSION);
  Program program = {.weightsId = "identity"};
  std::vector<int64_t> weights;
  std::string weightsPath;
  glassine_model *model = nullptr;
  glassine_context *context = nullptr;
  std::vector<glassine_output> outputs;
  glassine_error error = {};

  void SetUp() override;

private:
  std::vector<void *> kernels;
  std::string encoded;
  Slot computed = 0;
};

} // namespace glassine::runtime
