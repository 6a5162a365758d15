#include "ort/Runs.h"

#include "compile/InputChecks.h"
#include "session/Arguments.h"
#include "support/Progress.h"

#include "llvm/ADT/DenseMap.h"

#include <thread>

namespace glassine::ort {

static std::vector<Tensor> runUnlessTerminated(OpenModel &model, Arguments &arguments,
                                               ArrayRef<std::string> names,
                                               const std::atomic<bool> *terminates) {
  // It is no `Error`, so that it passes through the work that it ends.
  struct Terminated {};
  auto check = [&](const Progress &) {
    if (terminates && *terminates)
      throw Terminated();
  };
  try {
    check({});
    ProgressListener listener(check);
    return model.monitor
               ? model.monitor->run(arguments.tensors, names, arguments.destinations).outputs
               : model.session.run(arguments.tensors, names, {}, arguments.destinations);
  } catch (const Terminated &) {
    throw RunError("the run was stopped, since its options' terminate flag is set");
  }
}

/// Whether a run can write straight into the value.
static bool takesOutput(const OrtValue &value) {
  return value.elements && value.toTensor().data() == value.elements.data();
}

static void requireType(const Request::Output &output, DType dtype, ArrayRef<int64_t> shape) {
  if (output.memory->dtype != dtype || ArrayRef(output.memory->shape) != shape)
    fail<InputError>("output '{0}' is {1}, but is to be written into {2}", output.name,
                     describeType(dtype, shape),
                     describeType(output.memory->dtype, output.memory->shape));
}

/// Copies an output into the client's value, where the run could not write it.
static OrtValue deliver(const Request::Output &output, OrtValue result) {
  if (!output.memory || isList(output.memory->dtype))
    return result;
  requireType(output, result.dtype, result.shape);
  if (result.texts)
    output.memory->strings() = result.strings();
  else
    std::memmove(output.memory->elements.data(), result.elements.data(),
                 result.elements.byteSize());
  return *output.memory;
}

std::vector<OrtValue> run(OpenModel &model, const Request &request,
                          const std::atomic<bool> *terminates) {
  if (request.outputs.empty())
    throw InputError("a run must ask for at least one output");
  const Signature &signature = model.session.signature();
  Arguments arguments;
  std::vector<std::string> names;
  SmallVector<size_t> indices;
  // For each of the model's outputs that has a destination, that and the request which gave it.
  llvm::SmallDenseMap<size_t, std::pair<size_t, const Request::Output *>> written;
  for (const Request::Output &output : request.outputs) {
    size_t index = indices.emplace_back(outputIndex(signature, names.emplace_back(output.name)));
    if (output.memory && takesOutput(*output.memory) &&
        written.try_emplace(index, arguments.destinations.size(), &output).second)
      arguments.addDestination(output.name, index, output.memory->elements);
  }
  for (const auto &[name, value] : request.inputs)
    arguments.addInput(name, value.toTensor());

  std::vector<Tensor> tensors = runUnlessTerminated(model, arguments, names, terminates);
  std::vector<OrtValue> values;
  for (auto [output, index, tensor] : llvm::zip(request.outputs, indices, tensors)) {
    if (tensor) {
      const Declaration &port = signature.outputs[index];
      values.push_back(deliver(
          output,
          OrtValue::of(tensor, isList(tensor.dtype()) ? typePathOf(port) : SmallVector<DType>())));
      continue;
    }
    auto [place, first] = written.at(index);
    requireType(*first, first->memory->dtype, arguments.destinations[place].outputShape);
    values.push_back(first == &output ? *output.memory : deliver(output, *first->memory));
  }
  return values;
}

/// An output that is not null on entry is the client's memory for it.
static Request requestOf(const char *const *inputNames, const OrtValue *const *inputs,
                         size_t inputCount, const char *const *outputNames,
                         ArrayRef<OrtValue *> outputs) {
  Request request;
  for (auto [name, value] : llvm::zip(arrayOf(inputNames, inputCount), arrayOf(inputs, inputCount)))
    request.inputs.emplace_back(&required(name), required(value));
  for (auto [name, value] : llvm::zip(arrayOf(outputNames, outputs.size()), outputs))
    request.outputs.push_back({&required(name), value ? std::optional(*value) : std::nullopt});
  return request;
}

static void handOver(std::vector<OrtValue> values, llvm::MutableArrayRef<OrtValue *> outputs) {
  for (auto [value, output] : llvm::zip(values, outputs))
    if (!output)
      output = new OrtValue(std::move(value));
    else if (isList(output->dtype))
      *output = std::move(value);
}

void serveRuns(OrtApi &api) {
  using Names = const char *const *;
  serve(api.Run, [](OrtSession &session, const OrtRunOptions *options, Names inputNames,
                    const OrtValue *const *inputs, size_t inputCount, Names outputNames,
                    size_t outputCount, OrtValue **first) {
    auto outputs = arrayOf(first, outputCount);
    Request request = requestOf(inputNames, inputs, inputCount, outputNames, outputs);
    handOver(run(*session.model, request, options ? options->terminates.get() : nullptr), outputs);
  });
  serve(api.RunAsync, [](OrtSession &session, const OrtRunOptions *options, Names inputNames,
                         const OrtValue *const *inputs, size_t inputCount, Names outputNames,
                         size_t outputCount, OrtValue **first, RunAsyncCallbackFn done,
                         void *user) {
    required(done);
    auto outputs = arrayOf(first, outputCount);
    std::thread([=, model = session.model, terminates = options ? options->terminates : nullptr,
                 request =
                     requestOf(inputNames, inputs, inputCount, outputNames, outputs)]() mutable {
      OrtStatus *status = nullptr;
      try {
        handOver(run(*model, request, terminates.get()), outputs);
      } catch (...) {
        status = currentStatus("RunAsync");
      }
      // Once it is called back, the client may free its allocators, or exit.
      request = {};
      model.reset();
      done(user, first, status ? 0 : outputCount, status);
    }).detach();
  });
}

} // namespace glassine::ort
