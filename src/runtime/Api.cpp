// The C interface. Nothing else refers to `glassine_image`, so a program that links the runtime for
// its other parts need not define one.

#include "runtime/Context.h"
#include "runtime/Failure.h"
#include "runtime/host/Host.h"
#include "runtime/memory/Weights.h"

#include <climits>
#include <dlfcn.h>
#include <unistd.h>

using namespace glassine::runtime;

extern "C" [[gnu::visibility("hidden")]] Image glassine_image;

struct glassine_model {
  std::shared_ptr<const Model> shared;
};

struct glassine_context : Context {
  using Context::Context;
};

namespace {

constexpr size_t maxThreads = 4096;

/// The loader may know the library by a relative path, and the program may change directory later.
const std::string libraryPath = [] {
  Dl_info library = {};
  dladdr(&glassine_image, &library);
  char directory[PATH_MAX];
  if (library.dli_fname[0] != '/' && getcwd(directory, sizeof directory))
    return concat(directory, "/", library.dli_fname);
  return concat(library.dli_fname);
}();

/// Beside the library or, if that is a lone symbolic link, beside its target.
std::string defaultWeightsPath() {
  std::string beside = weightsPathFor(libraryPath);
  char target[PATH_MAX];
  if (access(beside.c_str(), F_OK) != 0 && realpath(libraryPath.c_str(), target))
    return weightsPathFor(target);
  return beside;
}

glassine_status report(glassine_error *error, glassine_status status, std::string_view message,
                       int64_t guess = -1) {
  if (error) {
    error->guess = guess;
    size_t size = std::min(message.size(), sizeof error->message - 1);
    // A message that is too long is cut between UTF-8 characters.
    while (size > 0 && size < message.size() && (message[size] & 0xC0) == 0x80)
      --size;
    error->message[message.copy(error->message, size)] = '\0';
  }
  return status;
}

template <typename Fn>
glassine_status guarded(glassine_error *error, Fn fn) noexcept {
  try {
    fn();
    return GLASSINE_OK;
  } catch (const Failure &failure) {
    return report(error, failure.status, failure.message, failure.guess);
  } catch (const std::bad_alloc &) {
    return report(error, GLASSINE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception &exception) {
    return report(error, GLASSINE_INTERNAL_ERROR, exception.what());
  }
}

void require(bool isGiven, const char *argument) {
  if (!isGiven)
    fail(GLASSINE_BAD_ARGUMENT, "the argument '", argument, "' is null");
}

glassine_status openModelWithOps(const char *weightsPath, const glassine_custom_op *ops,
                                 size_t opCount, glassine_model **model, glassine_error *error) {
  return guarded(error, [&] {
    require(model, "model");
    *model = nullptr;
    require(ops || opCount == 0, "ops");
    std::string path = weightsPath ? weightsPath : defaultWeightsPath();
    *model =
        new glassine_model{std::make_shared<Model>(glassine_image, path, std::span(ops, opCount))};
  });
}

glassine_status openModel(const char *weightsPath, glassine_model **model, glassine_error *error) {
  return openModelWithOps(weightsPath, nullptr, 0, model, error);
}

glassine_status createContext(const glassine_model *model, size_t threads,
                              glassine_context **context, glassine_error *error) {
  return guarded(error, [&] {
    require(context, "context");
    *context = nullptr;
    require(model, "model");
    if (threads > maxThreads)
      fail(GLASSINE_BAD_ARGUMENT, threads, " threads are more than the limit of ", maxThreads);
    *context = new glassine_context(model->shared, threads != 0 ? threads : defaultThreadCount());
  });
}

glassine_status run(glassine_context *context, const glassine_tensor *inputs, size_t inputCount,
                    glassine_output *outputs, size_t outputCount,
                    const glassine_allocator *allocator, glassine_error *error) {
  return guarded(error, [&] {
    require(context, "context");
    require(inputs || inputCount == 0, "inputs");
    require(outputs || outputCount == 0, "outputs");
    require(!allocator || allocator->allocate, "allocator->allocate");
    context->run({{inputs, inputCount}, {outputs, outputCount}, allocator});
  });
}

void setHook(glassine_context *context, glassine_hook hook, void *user) {
  context->hook = hook;
  context->hookUser = user;
}

void setPoll(glassine_context *context, int (*poll)(void *), void *user) {
  context->poll = poll;
  context->pollUser = user;
}

glassine_status setMemoryLimit(glassine_context *context, size_t bytes, glassine_error *error) {
  return guarded(error, [&] {
    require(context, "context");
    context->limitMemory(static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX)));
  });
}

glassine_status listSteps(const glassine_model *model, void (*visit)(void *, const glassine_step *),
                          void *user, glassine_error *error) {
  return guarded(error, [&] {
    require(model, "model");
    require(visit, "visit");
    const Program &program = model->shared->program;
    std::vector<int64_t> noValues(program.dims.size());
    std::vector<void *> noAddresses(program.buffers.size());
    StepReport described;
    size_t index = 0;
    for (const Step &step : program.steps) {
      if (const Report *report = reportOf(step)) {
        glassine_step listed = described.describe(program, *report, index++, noValues, noAddresses);
        visit(user, &listed);
      }
    }
  });
}

const glassine_cache *listCaches(const glassine_model *model, size_t *count) {
  *count = model->shared->caches.size();
  return model->shared->caches.data();
}

void setCacheCapacity(glassine_context *context, size_t positions) {
  context->setCacheCapacity(static_cast<int64_t>(std::min<size_t>(positions, INT64_MAX)));
}

constexpr glassine_api api = {
    .version = GLASSINE_API_VERSION,
    .open_model = openModel,
    .close_model = [](glassine_model *model) { delete model; },
    .signature = [](const glassine_model *model) { return &model->shared->signature; },
    .metadata = [](const glassine_model *model) { return model->shared->program.metadata.c_str(); },
    .create_context = createContext,
    .destroy_context = [](glassine_context *context) { delete context; },
    .thread_count = [](const glassine_context *context) { return context->threadCount(); },
    .set_hook = setHook,
    .set_cancelled = [](glassine_context *context, int value) { context->cancelled = value != 0; },
    .run = run,
    .list_steps = listSteps,
    .set_poll = setPoll,
    .set_memory_limit = setMemoryLimit,
    .set_parallel_for = [](glassine_context *context, glassine_parallel_for parallelFor,
                           void *user) { context->delegateTasks(parallelFor, user); },
    .kept_bytes = [](const glassine_context *context) { return context->keptBytes(); },
    .caches = listCaches,
    .set_cache_capacity = setCacheCapacity,
    .open_model_with_ops = openModelWithOps,
};

} // namespace

const glassine_api *glassine_get_api(uint32_t version) {
  return version >= 1 && version <= GLASSINE_API_VERSION ? &api : nullptr;
}
