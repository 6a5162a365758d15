#include "glassine/custom_ops.h"
#include "runtime/memory/Weights.h"
#include "session/Engine.h"
#include "session/IdleContexts.h"
#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/Libraries.h"
#include "support/Progress.h"
#include "support/TemporaryFolder.h"
#include "target/Target.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>

namespace glassine {
namespace {

void check(glassine_status status, const glassine_error &error) {
  switch (status) {
  case GLASSINE_OK:
    return;
  case GLASSINE_BAD_WEIGHTS:
  case GLASSINE_UNSUPPORTED_CPU:
    throw ModelError(error.message);
  case GLASSINE_BAD_INPUT:
  case GLASSINE_OUTPUT_TOO_SMALL:
    throw InputError(error.message);
  case GLASSINE_GUARD_FAILED:
    throw GuardError(error.message, error.guess < 0 ? std::nullopt : std::optional(error.guess));
  case GLASSINE_RUN_FAILED:
  case GLASSINE_OUT_OF_MEMORY:
  case GLASSINE_CANCELLED:
    throw RunError(error.message);
  case GLASSINE_BAD_ARGUMENT:
    throw Error(error.message);
  default:
    throw InternalError(error.message);
  }
}

/// The memory of a run's outputs, which become tensors without a copy.
struct OutputMemory {
  OutputPool &pool;
  SmallVector<std::shared_ptr<void>, 4> blocks;
  size_t bytes = 0;
};

void *allocateOutput(void *user, size_t index, size_t bytes) noexcept try {
  auto &[pool, blocks, total] = *static_cast<OutputMemory *>(user);
  total += bytes;
  blocks[index] = pool.take(index, bytes);
  return blocks[index].get();
} catch (const std::bad_alloc &) {
  return nullptr;
}

/// Wraps a C++ callback that C code calls, which no exception may cross. The first exception is
/// kept for `rethrow`, and later calls do nothing.
template <typename Callback>
struct NoexceptCallback {
  template <typename... Args>
  bool call(const Args &...args) noexcept try {
    if (!thrown)
      callback(args...);
    return !thrown;
  } catch (...) {
    thrown = std::current_exception();
    return false;
  }

  void rethrow() const {
    if (thrown)
      std::rethrow_exception(thrown);
  }

  const Callback &callback;
  std::exception_ptr thrown;
};

int callHook(void *user, glassine_phase phase, const glassine_step *step) {
  return !static_cast<NoexceptCallback<StepHook> *>(user)->call(phase, *step);
}

/// The same for an older library, whose steps end after `Bytes`. The later fields are zero.
template <size_t Bytes>
int callHookWithShorterStep(void *user, glassine_phase phase, const glassine_step *step) {
  glassine_step whole{};
  std::memcpy(&whole, step, Bytes);
  return callHook(user, phase, &whole);
}

glassine_hook hookFor(uint32_t version) {
  return version >= 4   ? callHook
         : version >= 2 ? callHookWithShorterStep<offsetof(glassine_step, sources)>
                        : callHookWithShorterStep<offsetof(glassine_step, integer_operations)>;
}

class LoadedLibrary : public NativeEngine {
public:
  LoadedLibrary(StringRef path, StringRef weights, const Options &options)
      : threads(options.threads), memoryLimit(options.memoryLimit), customOps(options.customOps),
        handle(dlopen(path.str().c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (!handle)
      fail<ModelError>("cannot load the library: {0}", dlerror());
    auto getApi = reinterpret_cast<decltype(&glassine_get_api)>(dlsym(handle.get(), apiSymbol));
    // An older library has the start of the same table, and its `version` says how much.
    api = getApi ? getApi(1) : nullptr;
    if (!api)
      fail<ModelError>("'{0}' is a library, but not a model that Glassine compiled", path);

    glassine_error error;
    glassine_model *opened = nullptr;
    auto ops = llvm::map_to_vector(customOps, [](const auto &op) { return *op; });
    // An older library has no custom ops.
    check(api->version >= 3 ? api->open_model_with_ops(weights.str().c_str(), ops.data(),
                                                       ops.size(), &opened, &error)
                            : api->open_model(weights.str().c_str(), &opened, &error),
          error);
    model.reset(opened, api->close_model);
    const glassine_signature &signature = *api->signature(opened);
    ports.inputs = declareAll({signature.inputs, signature.input_count});
    ports.outputs = declareAll({signature.outputs, signature.output_count});
    size_t count = 0;
    const glassine_cache *caches = api->version >= 2 ? api->caches(opened, &count) : nullptr;
    for (const glassine_cache &cache : ArrayRef(caches, count))
      cachePorts.push_back({ports.inputs[cache.input].name, cache.input, cache.output,
                            static_cast<DType>(signature.outputs[cache.output].dtype),
                            static_cast<int64_t>(cache.axis), cache.grows != 0});
    // A context is made now, so that an invalid thread count or memory limit fails on opening.
    idle.giveBack(takeContext());
  }

  StringRef metadata() const override { return api->metadata(model.get()); }

  void listSteps(function_ref<void(const glassine_step &)> visit) const override {
    NoexceptCallback<decltype(visit)> callback{visit};
    auto forward = [](void *user, const glassine_step *step) {
      static_cast<decltype(callback) *>(user)->call(*step);
    };
    glassine_error error;
    check(api->list_steps(model.get(), forward, &callback, &error), error);
    callback.rethrow();
  }

  std::vector<Tensor> run(ArrayRef<Tensor> inputs, const StepHook &hook,
                          const InPlace &inPlace) override {
    SmallVector<glassine_tensor, 4> arguments;
    for (const Tensor &input : inputs)
      arguments.push_back(input.asArgument());
    SmallVector<glassine_output, 4> results(ports.outputs.size());
    for (auto [result, memory] : llvm::zip(results, inPlace.memory))
      if (memory)
        result = {.buffer = memory->data(), .capacity = static_cast<size_t>(memory->byteSize())};

    // The context holds the results' shapes, so it stays ours until they are read.
    std::unique_ptr<RunContext> owner = takeContext();
    glassine_context *context = owner->handle.get();
    OutputMemory memory{owner->outputs, {}};
    memory.blocks.resize(results.size());
    glassine_allocator allocator{allocateOutput, &memory};
    auto giveBack = llvm::make_scope_exit([&] {
      // An older library does not tell, so its context counts as large.
      owner->keptBytes = api->version >= 2 ? api->kept_bytes(context) + memory.bytes : SIZE_MAX;
      idle.giveBack(std::move(owner));
    });
    if (!cachePorts.empty())
      api->set_cache_capacity(context, inPlace.capacity);
    NoexceptCallback<StepHook> callback{hook};
    api->set_hook(context, hook ? hookFor(api->version) : nullptr, &callback);
    auto onPoll = [] { tick(); };
    NoexceptCallback<decltype(onPoll)> polled{onPoll};
    api->set_poll(
        context, [](void *user) -> int { return !static_cast<decltype(polled) *>(user)->call(); },
        &polled);
    glassine_error error;
    glassine_status status = api->run(context, arguments.data(), arguments.size(), results.data(),
                                      results.size(), &allocator, &error);
    callback.rethrow();
    polled.rethrow();
    check(status, error);
    std::vector<Tensor> outputs;
    outputs.reserve(results.size());
    for (auto [result, block] : llvm::zip(results, memory.blocks)) {
      Tensor &output = outputs.emplace_back(static_cast<DType>(result.tensor.dtype),
                                            ArrayRef(result.tensor.shape, result.tensor.rank),
                                            result.buffer ? result.buffer : block.get(), block);
      // Strings and lists point into the context's memory, so they are copied.
      if (isReference(output.dtype()))
        output = output.copy();
    }
    return outputs;
  }

private:
  struct Unload {
    void operator()(void *library) const { dlclose(library); }
  };
  static constexpr const char *apiSymbol = "glassine_get_api";

  static std::vector<Declaration> declareAll(ArrayRef<glassine_port> described) {
    std::vector<Declaration> declarations;
    for (const glassine_port &port : described) {
      std::optional<DType> dtype = dtypeFromOnnx(port.dtype);
      if (!dtype)
        fail<ModelError>("'{0}' has a type that only a newer Glassine knows", port.name);
      std::vector<DeclaredDim> shape;
      for (size_t axis = 0; axis < port.rank; ++axis)
        shape.push_back(port.dims[axis] < 0 ? DeclaredDim{std::nullopt, port.dim_names[axis]}
                                            : DeclaredDim{port.dims[axis]});
      declarations.push_back(declare(port.name, *dtype, shape, port.notation));
    }
    return declarations;
  }

  std::unique_ptr<RunContext> takeContext() {
    if (std::unique_ptr<RunContext> warm = idle.take())
      return warm;
    glassine_error error;
    glassine_context *context = nullptr;
    check(api->create_context(model.get(), threads, &context, &error), error);
    auto owner = std::make_unique<RunContext>(RunContext{{context, api->destroy_context},
                                                         SharedThreads(api->thread_count(context)),
                                                         OutputPool(ports.outputs.size())});
    if (api->version >= 2)
      api->set_parallel_for(context, SharedThreads::parallelFor, &owner->threads);
    check(api->set_memory_limit(context, memoryLimit, &error), error);
    return owner;
  }

  size_t threads, memoryLimit;
  CustomOps customOps;
  // In this order, so that the library is unloaded last.
  std::unique_ptr<void, Unload> handle;
  const glassine_api *api = nullptr;
  std::shared_ptr<glassine_model> model;
  IdleContexts idle;
};

} // namespace

bool NativeEngine::isLibrary(StringRef path) try {
  // Looking into a pipe would use it up.
  return llvm::sys::fs::is_regular_file(path) && mapFile(path).bytes.starts_with(ELFMAG);
} catch (const Error &) {
  return false;
}

std::unique_ptr<NativeEngine> NativeEngine::load(StringRef path, StringRef weights,
                                                 const Options &options) {
  return std::make_unique<LoadedLibrary>(path, weights, options);
}

std::unique_ptr<NativeEngine> NativeEngine::open(StringRef path, const Options &options) {
  FileLedger::noteRead(path, FileLedger::modelRole);
  MappedFile file = mapFile(path);
  Elf64_Ehdr header = readLibraryHeader(path, file.bytes);
  // The loader would only say that there is no such file.
  bool isArm = header.e_machine == EM_AARCH64;
  auto nameOf = [](bool arm) { return arm ? "aarch64" : "x86-64"; };
  if ((isArm || header.e_machine == EM_X86_64) &&
      isArm != (hostArchitecture() == Architecture::AArch64))
    fail<ModelError>("cannot run '{0}': it is for {1}, and this machine is {2}\n"
                     "  hint: call it from C on an {1} machine, or compile without --target",
                     path, nameOf(isArm), nameOf(!isArm));

  // The weights are beside the library or, if it is a link with none beside it, beside its target.
  // The runtime has the same rule.
  llvm::SmallString<256> real;
  std::ignore = llvm::sys::fs::real_path(path, real);
  std::string weights = runtime::weightsPathFor(path);
  if (llvm::sys::fs::is_symlink_file(path) && !llvm::sys::fs::exists(weights))
    weights = runtime::weightsPathFor(real.str());

  // The loader knows libraries by path, and would return an older one that had this path.
  void *older = dlopen(real.c_str(), RTLD_NOW | RTLD_NOLOAD);
  std::unique_ptr<NativeEngine> engine;
  if (older) {
    dlclose(older);
    TemporaryFolder folder;
    writeFile(folder.file("libmodel.so"), file.bytes);
    engine = load(folder.file("libmodel.so"), weights, options);
  } else {
    engine = load(real, weights, options);
  }
  engine->userFiles = {real.str().str(), makeAbsolute(weights)};
  engine->noteFiles();
  return engine;
}

void NativeEngine::noteFiles() const {
  for (const std::string &file : userFiles)
    FileLedger::noteRead(file, FileLedger::modelRole);
}

} // namespace glassine
