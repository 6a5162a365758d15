#include "Harness.h"

#include "runtime/memory/Weights.h"

#include <atomic>
#include <fstream>
#include <unistd.h>

extern "C" {
glassine::runtime::Image glassine_image;
}

static std::atomic<size_t> allocations;

void *operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void *block) noexcept { std::free(block); }
void operator delete(void *block, size_t) noexcept { std::free(block); }

namespace glassine::runtime {

size_t allocationCount() { return allocations; }

void writeFile(const std::string &path, const std::string &bytes) { std::ofstream(path) << bytes; }

void Harness::SetUp() {
  weightsPath = testing::TempDir() + "glassine-" + std::to_string(getpid()) + ".weights";
}

Harness::~Harness() {
  api.close_model(model);
  api.destroy_context(context);
  unlink(weightsPath.c_str());
}

Slot Harness::constant(int64_t value) {
  program.dims.push_back({.constant = value});
  return program.dims.size() - 1;
}

Slot Harness::symbol(const std::string &name) {
  program.dims.push_back({.kind = DimExpr::Kind::Symbol, .name = name});
  return program.dims.size() - 1;
}

Slot Harness::combine(DimExpr::Kind kind, Slot lhs, Slot rhs) {
  program.dims.push_back({.kind = kind, .lhs = lhs, .rhs = rhs});
  return program.dims.size() - 1;
}

BufferId Harness::buffer(const std::string &name, Buffer::Storage storage, Slot count) {
  program.buffers.push_back({name, storage, bytesOf(count), 0, 0, 1});
  return program.buffers.size() - 1;
}

BufferId Harness::input(const std::string &name, Slot count) {
  BufferId id = buffer(name, Buffer::Storage::Input, count);
  program.inputs.push_back({name, GLASSINE_INT64, {count}, {program.dims[count].name}, id});
  return id;
}

BufferId Harness::output(const std::string &name, Slot count) {
  BufferId id = buffer(name, Buffer::Storage::Output, count);
  program.outputs.push_back({name, GLASSINE_INT64, {count}, {program.dims[count].name}, id});
  outputs.emplace_back();
  return id;
}

Launch Harness::launch(const std::string &name, Kernel kernel, std::vector<BufferId> buffers,
                       Slot tasks) {
  kernels.push_back(reinterpret_cast<void *>(kernel));
  program.nodes.push_back({name, "Op"});
  return {.kernel = static_cast<uint32_t>(kernels.size() - 1),
          .buffers = std::move(buffers),
          .dims = {tasks},
          .tasks = tasks,
          .scratchBytes = constant(0),
          .report = {name, {static_cast<NodeId>(program.nodes.size() - 1)}}};
}

ComputeDims Harness::newDims() {
  Slot begin = computed;
  computed = program.dims.size();
  return {begin, computed};
}

std::string Harness::weightsFile() const {
  std::string payload(reinterpret_cast<const char *>(weights.data()), weights.size() * 8);
  return weightsHeader(program.weightsId, payload.size()) + payload;
}

glassine_status Harness::open(const std::string &path) {
  encoded = encode(program);
  glassine_image = {encoded.data(), encoded.size(), kernels.data()};
  api.close_model(model);
  return api.open_model(path.c_str(), &model, &error);
}

void Harness::start(size_t threads) {
  writeFile(weightsPath, weightsFile());
  ASSERT_EQ(open(weightsPath), GLASSINE_OK) << message();
  api.destroy_context(context);
  ASSERT_EQ(api.create_context(model, threads, &context, &error), GLASSINE_OK) << message();
}

glassine_status Harness::run(const std::vector<std::vector<int64_t>> &feeds,
                             const glassine_allocator *allocator) {
  std::vector<int64_t> sizes(feeds.size());
  std::vector<glassine_tensor> inputs(feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) {
    sizes[i] = std::ssize(feeds[i]);
    inputs[i] = {GLASSINE_INT64, 1, &sizes[i], feeds[i].data(), feeds[i].size() * 8};
  }
  return api.run(context, inputs.data(), inputs.size(), outputs.data(), outputs.size(), allocator,
                 &error);
}

std::vector<int64_t> Harness::result(size_t index) const {
  const glassine_tensor &tensor = outputs[index].tensor;
  const auto *data = static_cast<const int64_t *>(tensor.data);
  EXPECT_EQ(tensor.bytes, tensor.shape[0] * 8);
  return {data, data + tensor.shape[0]};
}

} // namespace glassine::runtime
