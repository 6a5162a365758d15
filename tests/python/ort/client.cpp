// A client of ONNX Runtime's C++ header, which knows nothing of Glassine. It prints what it sees,
// so that its output with one library can be compared with its output with the other.
// usage: client FOLDER SCENE..., where FOLDER has the models of test_ort_library.py

#include <onnxruntime_cxx_api.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>
#include <thread>

namespace {

std::string folder;
// Static, as in many programs, so that they are destroyed after the library's own statics.
std::unique_ptr<Ort::Env> env;
std::unique_ptr<Ort::Session> lastSession;

Ort::Session open(const std::string &name, const Ort::SessionOptions &options = {}) {
  return {*env, (folder + "/" + name + ".onnx").c_str(), options};
}

template <typename Items>
std::string listed(const Items &items) {
  std::ostringstream text;
  for (const auto &item : items)
    text << ' ' << item;
  return "[" + text.str() + " ]";
}

std::string describe(const Ort::TypeInfo &type) {
  switch (type.GetONNXType()) {
  case ONNX_TYPE_SEQUENCE:
    return "sequence of " + describe(type.GetSequenceTypeInfo().GetSequenceElementType());
  case ONNX_TYPE_OPTIONAL:
    return "optional " + describe(type.GetOptionalTypeInfo().GetOptionalElementType());
  case ONNX_TYPE_MAP:
    return "map from " + std::to_string(type.GetMapTypeInfo().GetMapKeyType()) + " to " +
           describe(type.GetMapTypeInfo().GetMapValueType());
  default:
    auto tensor = type.GetTensorTypeAndShapeInfo();
    return std::to_string(tensor.GetElementType()) + listed(tensor.GetShape()) +
           listed(tensor.GetSymbolicDimensions());
  }
}

template <typename T>
std::string elementsOf(const Ort::Value &value, size_t count) {
  return listed(std::vector<T>(value.GetTensorData<T>(), value.GetTensorData<T>() + count));
}

std::string describe(const Ort::Value &value) {
  if (!value.HasValue())
    return "none";
  if (!value.IsTensor()) {
    std::vector<std::string> items;
    for (size_t i = 0; i < value.GetCount(); ++i)
      items.push_back(
          describe(value.GetValue(static_cast<int>(i), Ort::AllocatorWithDefaultOptions())));
    return listed(items);
  }
  auto info = value.GetTensorTypeAndShapeInfo();
  std::string shape = listed(info.GetShape());
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
    return shape + elementsOf<float>(value, info.GetElementCount());
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64)
    return shape + elementsOf<int64_t>(value, info.GetElementCount());
  std::vector<std::string> texts;
  for (size_t i = 0; i < info.GetElementCount(); ++i)
    texts.push_back("'" + value.GetStringTensorElement(i) + "'");
  return shape + listed(texts);
}

void show(const std::vector<Ort::Value> &values) {
  for (const Ort::Value &value : values)
    std::cout << describe(value) << '\n';
}

template <typename T>
Ort::Value view(T *data, const std::vector<int64_t> &shape) {
  auto count = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault),
                                  data, count, shape.data(), shape.size());
}

std::vector<Ort::Value> run(Ort::Session &session, const char *name, const Ort::Value &input,
                            const Ort::RunOptions &options = {}) {
  std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char *> pointers;
  for (const std::string &output : names)
    pointers.push_back(output.c_str());
  return session.Run(options, &name, &input, name ? 1 : 0, pointers.data(), pointers.size());
}

/// The messages differ between the libraries, so they go to stderr.
void expectFailure(const char *what, const std::function<void()> &attempt, bool showsCode = true) {
  try {
    attempt();
    std::cout << what << " succeeds\n";
  } catch (const Ort::Exception &error) {
    std::cout << what << " fails " << (showsCode ? error.GetOrtErrorCode() : 0) << '\n';
    std::cerr << what << ": " << error.what() << '\n';
  }
}

float numbers[] = {1, 2, 3, 4, 5, 6};

void signatures() {
  for (const char *name : {"affine", "strings", "sequences", "maps", "optional"}) {
    Ort::Session session = open(name);
    std::cout << listed(session.GetInputNames()) << listed(session.GetOutputNames()) << '\n';
    // The header's function for all these names leaks them.
    for (size_t i = 0; i < session.GetOverridableInitializerCount(); ++i)
      std::cout << session.GetOverridableInitializerNameAllocated(
                       i, Ort::AllocatorWithDefaultOptions())
                << '\n';
    for (size_t i = 0; i < session.GetInputCount(); ++i)
      std::cout << describe(session.GetInputTypeInfo(i)) << '\n';
    for (size_t i = 0; i < session.GetOutputCount(); ++i)
      std::cout << describe(session.GetOutputTypeInfo(i)) << '\n';
  }
  Ort::SessionOptions options;
  options.AddFreeDimensionOverrideByName("n", 7).AddFreeDimensionOverrideByName("absent", 1);
  std::cout << describe(open("affine", options).GetInputTypeInfo(0)) << '\n';
}

void metadata() {
  Ort::AllocatorWithDefaultOptions allocator;
  Ort::ModelMetadata about = open("affine").GetModelMetadata();
  std::cout << about.GetProducerNameAllocated(allocator) << '|'
            << about.GetGraphNameAllocated(allocator) << '|' << about.GetDomainAllocated(allocator)
            << '|' << about.GetDescriptionAllocated(allocator) << '|'
            << about.GetGraphDescriptionAllocated(allocator) << '|' << about.GetVersion() << '\n';
  std::map<std::string, std::string> sorted;
  for (const auto &key : about.GetCustomMetadataMapKeysAllocated(allocator))
    sorted[key.get()] = about.LookupCustomMetadataMapAllocated(key.get(), allocator).get();
  for (const auto &[key, value] : sorted)
    std::cout << key << '=' << value << '\n';
  std::cout << !about.LookupCustomMetadataMapAllocated("absent", allocator) << '\n';
}

void tensors() {
  std::ifstream file(folder + "/affine.onnx", std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2).SetGraphOptimizationLevel(ORT_ENABLE_ALL).DisableMemPattern();
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  std::cout << options.Clone().GetConfigEntry("session.intra_op.allow_spinning") << '\n';
  lastSession = std::make_unique<Ort::Session>(*env, bytes.data(), bytes.size(), options);
  Ort::Session &session = *lastSession;
  show(run(session, "x", view(numbers, {3, 2})));
  show(run(session, "x", view<float>(nullptr, {0, 2})));

  int64_t shape[] = {1, 2};
  auto owned = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), shape, 2);
  owned.At<float>({0, 0}) = 10;
  owned.At<float>({0, 1}) = 20;
  std::cout << owned.GetTensorSizeInBytes() << owned.GetTensorMemoryInfo().GetAllocatorName()
            << '\n';
  Ort::Value inputs[] = {std::move(owned), view(numbers, {2})};
  const char *inputNames[] = {"x", "bias"}, *outputNames[] = {"total", "y"};
  float result[2] = {};
  Ort::Value outputs[] = {Ort::Value(), view(result, {1, 2})};
  session.Run({}, inputNames, inputs, 2, outputNames, outputs, 2);
  std::cout << describe(outputs[0]) << listed(result) << '\n';
}

void strings() {
  int64_t shape[] = {3};
  const char *texts[] = {"caf\xc3\xa9", "", "x"};
  auto input = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape, 1,
                                        ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  input.FillStringTensor(texts, 3);
  std::memcpy(input.GetResizedStringTensorElementBuffer(2, 4), "four", 4);
  Ort::Session session = open("strings");
  std::vector<Ort::Value> outputs = run(session, "x", input);
  show(outputs);
  std::string all(outputs[0].GetStringTensorDataLength(), '?');
  size_t offsets[3];
  outputs[0].GetStringTensorContent(all.data(), all.size(), offsets, 3);
  std::cout << all << listed(offsets) << '\n';
}

void lists() {
  std::vector<Ort::Value> items;
  items.push_back(view(numbers, {2}));
  items.push_back(view(numbers + 2, {3}));
  Ort::Session sequences = open("sequences"), maps = open("maps"), optional = open("optional");
  show(run(sequences, "x", Ort::Value::CreateSequence(items)));
  show(run(maps, "x", view(numbers, {3, 2})));
  show(run(optional, "x", view(numbers, {2})));
  show(run(optional, nullptr, Ort::Value()));
  int64_t keys[] = {4, 9};
  std::cout << describe(Ort::Value::CreateMap(view(keys, {2}), view(numbers, {2}))) << '\n';
}

void binding() {
  Ort::Session session = open("affine");
  Ort::IoBinding bound(session);
  float state[] = {1, 2, 3, 4};
  bound.BindInput("x", view(state, {2, 2}));
  bound.BindOutput("total", Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault));
  float result[4] = {};
  bound.BindOutput("y", view(result, {2, 2}));
  for (int step = 0; step < 3; ++step) {
    session.Run({}, bound);
    std::cout << listed(bound.GetOutputNames()) << listed(result) << '\n';
    show(bound.GetOutputValues());
    std::copy_n(result, 4, state);
  }
  bound.BindOutput("y", view(state, {2, 2}));
  session.Run({}, bound);
  std::cout << listed(state) << '\n';
  bound.BindOutput("y", view(numbers, {3, 2}));
  expectFailure("another shape", [&] { session.Run({}, bound); }, false);
  bound.ClearBoundOutputs();
  std::cout << bound.GetOutputValues().size() << '\n';
}

void errors() {
  Ort::Session session = open("affine"), gather = open("gather");
  int64_t index = 100;
  expectFailure("no file", [] { open("absent"); });
  expectFailure("no model", [] { Ort::Session(*env, "junk", 4, {}); }, false);
  expectFailure("unknown op", [] { open("unknown"); }, false);
  expectFailure("wrong name", [&] { run(session, "z", view(numbers, {3, 2})); });
  expectFailure("wrong shape", [&] { run(session, "x", view(numbers, {2, 3})); });
  expectFailure("wrong type", [&] { run(gather, "x", view(numbers, {1})); });
  expectFailure("no input", [&] { run(session, nullptr, Ort::Value()); }, false);
  expectFailure("bad index", [&] { run(gather, "x", view(&index, {1})); }, false);
  expectFailure("no such port", [&] { session.GetInputTypeInfo(9); }, false);
  expectFailure("no such element", [&] { view(numbers, {2}).At<float>({2}); });
  expectFailure("short buffer", [&] {
    Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault),
                             numbers, 6, &index, 1);
  });
  expectFailure("no GPU", [] { Ort::SessionOptions().AppendExecutionProvider_CUDA({}); }, false);
  show(run(session, "x", view(numbers, {1, 2})));
}

void termination() {
  Ort::Session session = open("loop");
  int64_t endless = INT64_MAX, few = 3;
  Ort::RunOptions options;
  std::jthread stopper([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    options.SetTerminate();
  });
  expectFailure("endless run", [&] { run(session, "x", view(&endless, {}), options); });
  expectFailure("next run", [&] { run(session, "x", view(&few, {}), options); });
  options.UnsetTerminate();
  show(run(session, "x", view(&few, {}), options));
}

void asynchronous() {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2);
  Ort::Session session = open("affine", options);
  Ort::RunOptions runOptions;
  for (const char *name : {"x", "absent"}) {
    Ort::Value input = view(numbers, {3, 2}), output;
    const char *outputName = "y";
    std::promise<std::string> outcome;
    auto done = [](void *user, OrtValue **, size_t count, OrtStatus *status) {
      std::string text = std::to_string(count) + (Ort::Status(status).IsOK() ? " ok" : " failed");
      static_cast<std::promise<std::string> *>(user)->set_value(text);
    };
    session.RunAsync(runOptions, &name, &input, 1, &outputName, &output, 1, done, &outcome);
    std::cout << outcome.get_future().get() << (output ? describe(output) : "") << '\n';
  }
}

/// Java, Go and .NET use these signals themselves, even while a model compiles.
void handlers() {
  static void (*const own)(int) = [](int) {};
  constexpr int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGINT, SIGUSR1, SIGPIPE};
  for (int signal : signals)
    std::signal(signal, own);
  auto opening = std::async(std::launch::async, [] { open("gather"); });
  bool areKept = true;
  do {
    for (struct sigaction action{}; int signal : signals)
      areKept &= sigaction(signal, nullptr, &action) == 0 && action.sa_handler == own;
  } while (opening.wait_for(std::chrono::microseconds(50)) != std::future_status::ready);
  opening.get();
  std::cout << "handlers kept: " << areKept << '\n';
}

void many() {
  for (int count = 0; count < 1000; ++count) {
    Ort::Session session = open("affine");
    run(session, "x", view(numbers, {3, 2}));
  }
}

} // namespace

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> scenes{{"signatures", signatures},
                                                 {"metadata", metadata},
                                                 {"tensors", tensors},
                                                 {"strings", strings},
                                                 {"lists", lists},
                                                 {"binding", binding},
                                                 {"errors", errors},
                                                 {"termination", termination},
                                                 {"asynchronous", asynchronous},
                                                 {"handlers", handlers},
                                                 {"many", many}};
  folder = argv[1];
  env = std::make_unique<Ort::Env>(ORT_LOGGING_LEVEL_FATAL, "client");
  std::cerr << Ort::GetBuildInfoString() << '\n';
  for (int i = 2; i < argc; ++i)
    scenes.at(argv[i])();
}
