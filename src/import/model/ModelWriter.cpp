#include "import/model/ModelWriter.h"

#include "formats/Proto.h"
#include "import/Limits.h"
#include "import/model/Protos.h"
#include "import/model/TensorData.h"
#include "interp/ConstantReader.h"
#include "support/Error.h"
#include "support/TemporaryFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

/// Smaller tensors stay in the model, where shape inference can read them.
constexpr int64_t minExternalBytes = 1024;
/// ONNX recommends a page, so that runtimes can map each tensor.
constexpr int64_t externalAlignment = 4096;

namespace {
struct PendingTensor {
  onnx::TensorProto *proto;
  Constant elements;

  int64_t bytes() const { return packedBytes(elements.dtype(), elements.size()); }
  void stream(function_ref<void(StringRef bytes)> consume) const {
    if (bitWidth(elements.dtype()) < 8)
      return consume(rawDataOf(evaluate(elements)));
    streamRecipe(elements.recipe(), consume);
  }
};
} // namespace

static void forEachTensor(onnx::GraphProto &graph, function_ref<void(onnx::TensorProto &)> visit) {
  llvm::for_each(*graph.mutable_initializer(), visit);
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    for (onnx::AttributeProto &attribute : *node.mutable_attribute()) {
      if (attribute.has_t())
        visit(*attribute.mutable_t());
      if (attribute.has_g())
        forEachTensor(*attribute.mutable_g(), visit);
    }
  }
}

static void writeExternal(ArrayRef<PendingTensor> tensors, StringRef path) {
  writeFile(path, [&](llvm::raw_pwrite_stream &file) {
    for (const PendingTensor &tensor : tensors) {
      file.write_zeros(llvm::alignTo(file.tell(), externalAlignment) - file.tell());
      tensor.proto->set_data_location(onnx::TensorProto::EXTERNAL);
      for (auto [key, value] : {std::pair("location", llvm::sys::path::filename(path).str()),
                                std::pair("offset", std::to_string(file.tell())),
                                std::pair("length", std::to_string(tensor.bytes()))}) {
        onnx::StringStringEntryProto *entry = tensor.proto->add_external_data();
        entry->set_key(key);
        entry->set_value(value);
      }
      tensor.stream([&](StringRef bytes) { file << bytes; });
    }
  });
}

std::string writeModel(onnx::ModelProto &proto, const llvm::StringMap<Constant> &fresh,
                       const Model &source, MLIRContext *context, StringRef path,
                       bool prefersExternal) {
  TensorData original(context, source);
  std::vector<PendingTensor> pending;
  // The source's larger tensors are only references into its files.
  forEachTensor(*proto.mutable_graph(), [&](onnx::TensorProto &tensor) {
    if (tensor.external_data().empty())
      return;
    pending.push_back({&tensor, original.constantOf(tensor, tensor.name())});
    tensor.clear_external_data();
    tensor.clear_data_location();
  });
  for (onnx::TensorProto &tensor : *proto.mutable_graph()->mutable_initializer()) {
    if (auto found = fresh.find(tensor.name()); found != fresh.end()) {
      const Constant &elements = found->second;
      tensor.set_data_type(static_cast<int>(elements.dtype()));
      tensor.mutable_dims()->Assign(elements.shape().begin(), elements.shape().end());
      pending.push_back({&tensor, elements});
    }
  }

  // Each tensor's own fields take a few bytes more.
  auto total = static_cast<int64_t>(proto.ByteSizeLong() + 16 * pending.size());
  for (const PendingTensor &tensor : pending)
    total += tensor.bytes();
  bool useExternal = prefersExternal || total > limits::maxModelBytes;
  std::vector<PendingTensor> external;
  for (const PendingTensor &tensor : pending) {
    if (useExternal && tensor.bytes() >= minExternalBytes) {
      external.push_back(tensor);
      continue;
    }
    std::string &raw = *tensor.proto->mutable_raw_data();
    raw.reserve(tensor.bytes());
    tensor.stream([&](StringRef bytes) { raw += bytes; });
  }

  if (external.empty()) {
    writeFile(path, proto.SerializeAsString());
    return "";
  }
  // A model that was renamed still reads the data under its old name.
  if (llvm::sys::fs::exists(externalDataPath(path)) && !llvm::sys::fs::exists(path))
    fail<Error>("cannot write '{0}': it exists without '{1}', so another model may need it\n"
                "  hint: remove it, or give the output another name",
                externalDataPath(path), path);
  StringRef parent = llvm::sys::path::parent_path(path);
  TemporaryFolder folder(parent.empty() ? "." : parent);
  std::string data = folder.file(llvm::sys::path::filename(externalDataPath(path)));
  writeExternal(external, data);
  writeFile(path, proto.SerializeAsString());
  moveFile(data, externalDataPath(path));
  return externalDataPath(path);
}

} // namespace glassine
