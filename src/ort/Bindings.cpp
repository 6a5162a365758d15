#include "ort/Runs.h"

#include "compile/InputChecks.h"

struct OrtIoBinding {
  std::shared_ptr<glassine::ort::OpenModel> model;
  glassine::ort::Request request;
  /// Of the last run, whose binding is constant in the C API.
  mutable std::vector<OrtValue> results;
};

namespace glassine::ort {

static void bindInput(OrtIoBinding &binding, StringRef name, const OrtValue &value) {
  inputIndex(binding.model->session.signature(), name);
  auto &inputs = binding.request.inputs;
  auto bound = llvm::find_if(inputs, [&](const auto &input) { return input.first == name; });
  (bound == inputs.end() ? inputs.emplace_back() : *bound) = {name.str(), value};
}

static void bindOutput(OrtIoBinding &binding, StringRef name, std::optional<OrtValue> memory) {
  outputIndex(binding.model->session.signature(), name);
  auto &outputs = binding.request.outputs;
  size_t place = std::ranges::find(outputs, name, &Request::Output::name) - outputs.begin();
  outputs.resize(std::max(outputs.size(), place + 1));
  binding.results.resize(outputs.size());
  binding.results[place] = memory.value_or(OrtValue());
  outputs[place] = {name.str(), std::move(memory)};
}

static void serveBoundOutputs(OrtApi &api) {
  // The names lie end to end, with no zero bytes.
  serve(api.GetBoundOutputNames, [](const OrtIoBinding &binding, OrtAllocator &allocator,
                                    char *&text, size_t *&lengths, size_t &count) {
    count = binding.request.outputs.size();
    lengths = count == 0 ? nullptr : allocate<size_t>(allocator, count);
    std::string names;
    for (auto [index, output] : llvm::enumerate(binding.request.outputs)) {
      lengths[index] = output.name.size();
      names += output.name;
    }
    text = count == 0 ? nullptr : copyText(allocator, names);
  });
  serve(api.GetBoundOutputValues, [](const OrtIoBinding &binding, OrtAllocator &allocator,
                                     OrtValue **&values, size_t &count) {
    count = binding.results.size();
    values = count == 0 ? nullptr : allocate<OrtValue *>(allocator, count);
    llvm::transform(binding.results, values,
                    [](const OrtValue &value) { return new OrtValue(value); });
  });
}

void serveBindings(OrtApi &api) {
  serveBoundOutputs(api);
  serve(api.CreateIoBinding,
        [](OrtSession &session, OrtIoBinding *&out) { out = new OrtIoBinding{session.model}; });
  serveRelease(api.ReleaseIoBinding);
  serve(api.BindInput, [](OrtIoBinding &binding, StringRef name, const OrtValue &value) {
    bindInput(binding, name, value);
  });
  serve(api.BindOutput, [](OrtIoBinding &binding, StringRef name, const OrtValue &value) {
    bindOutput(binding, name, value);
  });
  serve(api.BindOutputToDevice, [](OrtIoBinding &binding, StringRef name, const OrtMemoryInfo &) {
    bindOutput(binding, name, std::nullopt);
  });
  api.ClearBoundInputs = [](OrtIoBinding *binding) noexcept {
    if (binding)
      binding->request.inputs.clear();
  };
  api.ClearBoundOutputs = [](OrtIoBinding *binding) noexcept {
    if (binding) {
      binding->request.outputs.clear();
      binding->results.clear();
    }
  };
  ignore(api.SynchronizeBoundInputs, api.SynchronizeBoundOutputs);
  serve(api.RunWithBinding,
        [](OrtSession &session, const OrtRunOptions *options, const OrtIoBinding &binding) {
          binding.results =
              run(*session.model, binding.request, options ? options->terminates.get() : nullptr);
        });
}

} // namespace glassine::ort
