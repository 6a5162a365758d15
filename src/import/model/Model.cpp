#include "import/model/Model.h"

#include "import/Limits.h"
#include "import/Lists.h"
#include "import/model/LocalFunctions.h"
#include "import/model/ModelSize.h"
#include "import/model/OldOpsets.h"
#include "import/model/Protos.h"
#include "import/model/SparseTensors.h"
#include "import/model/WireFormat.h"
#include "support/Error.h"
#include "support/OtherFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <onnx/defs/parser.h>

#include <set>

namespace glassine {

//===--- Parsing ----------------------------------------------------------------------------===//

static StringRef withoutByteOrderMark(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return text;
}

/// What a file that is not a model is instead, if that can be told.
static std::optional<StringRef> recognizeOtherFile(StringRef bytes) {
  StringRef text = withoutByteOrderMark(bytes).ltrim();
  if (text.empty())
    return "it is empty";
  if (isLfsPointer(text))
    return "it is a Git LFS pointer, not the model\n  hint: fetch the model with 'git lfs pull'";
  if (llvm::any_of(std::array{"<!", "<?xml", "<html", "<head"},
                   [&](StringRef start) { return text.starts_with_insensitive(start); }))
    return "it is a web page, not a model\n  hint: download the raw file, not the page about it";
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x80\x02\x8A\x0A"))
    return "it is a PyTorch file or another archive, not an ONNX model\n"
           "  hint: export a PyTorch model with torch.onnx.export";
  if (isPickle(bytes))
    return "it is a Python pickle, not an ONNX model\n  hint: export the model to ONNX";
  if (bytes.substr(5).starts_with(StringRef("\0\0\0{\"", 5)))
    return "it is a safetensors file, which has weights but no graph\n"
           "  hint: export the model to ONNX";
  if (bytes.substr(4, 4) == "TFL3")
    return "it is a TensorFlow Lite model\n  hint: convert it to ONNX, for example with tf2onnx";
  if (bytes.substr(4, 4) == "ORTM")
    return "it is in ONNX Runtime's .ort format\n  hint: use the .onnx file that it was made from";
  return std::nullopt;
}

static onnx::ModelProto parseBinary(StringRef bytes) {
  if (std::ssize(bytes) > limits::maxModelBytes)
    throw ModelError("it is over protobuf's limit of 2 GB\n  hint: save it with external data");
  onnx::ModelProto model;
  std::optional<std::string> stripped = withoutRawData(bytes);
  if (stripped && model.ParseFromString(*stripped) && model.has_graph())
    return model;
  if (withoutByteOrderMark(bytes).take_front(4096).contains("ir_version"))
    throw ModelError("it is text\n  hint: a model in ONNX's text syntax must be named .onnxtxt");
  // Protobuf writers begin with the first field, `ir_version`, whose tag is 0x08.
  throw ModelError(bytes.starts_with("\x08") ? "it is truncated or damaged"
                                             : "it is not an ONNX model");
}

/// ONNX's parser recurses once for each bracket, without a limit of its own.
static void checkNesting(StringRef text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '#') {
      at = std::min(text.find('\n', at), text.size());
    } else if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at)
        at += text[at] == '\\';
    } else if (StringRef(")]}").contains(text[at])) {
      --depth;
    } else if (StringRef("([{").contains(text[at]) && ++depth > limits::maxTextNesting) {
      fail<ModelError>("its brackets are nested more than {0} deep", limits::maxTextNesting);
    }
  }
}

static onnx::ModelProto parseText(StringRef bytes) {
  std::string text = decodeText(bytes);
  if (StringRef(text).contains('\0'))
    throw ModelError("it is neither UTF-8 text, nor UTF-16 with a byte order mark");
  // The parser ends comments only at a line feed, and takes a carriage return for white space.
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1))
    text[at] = text[at + 1] == '\n' ? ' ' : '\n';
  checkNesting(text);
  onnx::ModelProto model;
  onnx::OnnxParser parser(text.c_str());
  std::string problem;
  try {
    if (auto status = parser.Parse(model); !status.IsOK())
      problem = status.ErrorMessage();
    else if (!parser.EndOfInput())
      problem = "there is more text after the model, at " + parser.GetCurrentPos();
  } catch (const std::exception &) {
    problem = "a number is malformed or out of range, at " + parser.GetCurrentPos();
  }
  if (!problem.empty())
    throw ModelError(llvm::join(llvm::split(problem, '\n'), "\n  "));
  return model;
}

//===--- Declarations -----------------------------------------------------------------------===//

std::string notationOf(const onnx::TypeProto &type) {
  switch (type.value_case()) {
  case onnx::TypeProto::kTensorType:
    return format("tensor({0})", onnxNameOf(type.tensor_type().elem_type()));
  case onnx::TypeProto::kSparseTensorType:
    return format("sparse_tensor({0})", onnxNameOf(type.sparse_tensor_type().elem_type()));
  case onnx::TypeProto::kSequenceType:
    return format("seq({0})", notationOf(type.sequence_type().elem_type()));
  case onnx::TypeProto::kOptionalType:
    return format("optional({0})", notationOf(type.optional_type().elem_type()));
  case onnx::TypeProto::kMapType:
    return format("map({0},{1})", onnxNameOf(type.map_type().key_type()),
                  notationOf(type.map_type().value_type()));
  default:
    return "";
  }
}

static std::vector<DeclaredDim> dimsOf(const onnx::TypeProto &type) {
  std::vector<DeclaredDim> dims;
  // Some exporters write -1 for a dim that is open.
  for (const auto &dim : type.tensor_type().shape().dim())
    dims.push_back(dim.has_dim_value() && dim.dim_value() >= 0
                       ? DeclaredDim{dim.dim_value()}
                       : DeclaredDim{std::nullopt, dim.dim_param()});
  return dims;
}

Declaration declarationOf(const onnx::ValueInfoProto &info) {
  Declaration declaration{info.name(), notationOf(info.type())};
  declaration.dtype = dtypeOfNotation(declaration.onnxType);
  if (info.type().tensor_type().has_shape() || (declaration.dtype && isList(*declaration.dtype)))
    declaration.shape = dimsOf(info.type());
  const onnx::TypeProto &type = info.type();
  declaration.heldShape = dimsOf(type.has_sequence_type() ? type.sequence_type().elem_type()
                                                          : type.optional_type().elem_type());
  return declaration;
}

std::string Declaration::describeType() const {
  if (dtype && isList(*dtype))
    return onnxType;
  std::string element = dtype ? nameOf(*dtype).str() : onnxType;
  if (!shape)
    return element + (dtype ? "[...]" : "");
  auto describe = [](const DeclaredDim &dim) {
    return dim.value ? std::to_string(*dim.value) : dim.name.empty() ? "?" : dim.name;
  };
  return format("{0}[{1}]", element, llvm::join(llvm::map_range(*shape, describe), ", "));
}

static Signature signatureOf(const onnx::ModelProto &model) {
  llvm::StringSet<> initialized;
  for (const onnx::TensorProto &initializer : model.graph().initializer())
    initialized.insert(initializer.name());
  Signature signature;
  for (const onnx::ValueInfoProto &input : model.graph().input()) {
    if (!initialized.contains(input.name()))
      signature.inputs.push_back(declarationOf(input));
    // Before IR version 4, every initializer had to be listed as an input.
    else if (model.ir_version() >= 4)
      signature.overridable.push_back(declarationOf(input));
  }
  for (const onnx::ValueInfoProto &output : model.graph().output())
    signature.outputs.push_back(declarationOf(output));
  return signature;
}

static ModelMetadata metadataOf(const onnx::ModelProto &model) {
  ModelMetadata metadata{.producer = model.producer_name(),
                         .producerVersion = model.producer_version(),
                         .graphName = model.graph().name(),
                         .description = model.doc_string(),
                         .graphDescription = model.graph().doc_string(),
                         .domain = model.domain(),
                         .version = model.model_version(),
                         .irVersion = model.ir_version()};
  for (const onnx::OperatorSetIdProto &opset : model.opset_import())
    metadata.opsets[isDefaultDomain(opset.domain()) ? "" : opset.domain()] = opset.version();
  for (const auto &entry : model.metadata_props())
    metadata.properties[entry.key()] = entry.value();
  return metadata;
}

std::vector<std::string> Model::initializerNames() const {
  std::vector<std::string> names;
  for (const onnx::TensorProto &initializer : parsed->graph().initializer())
    names.push_back(initializer.name());
  return names;
}

//===--- External data ----------------------------------------------------------------------===//

static std::vector<std::string> externalFilesOf(const Model &model) {
  std::set<StringRef> locations;
  auto visit = [&](const onnx::TensorProto &tensor) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
      locations.insert(lookUp(tensor.external_data(), "location").value_or(""));
  };
  forEachGraph(model.proto().graph(), [&](const onnx::GraphProto &graph) {
    llvm::for_each(graph.initializer(), visit);
    for (const onnx::NodeProto &node : graph.node())
      for (const onnx::AttributeProto &attribute : node.attribute())
        visit(attribute.t());
  });
  std::set<std::string> files;
  for (StringRef location : locations)
    files.insert(model.resolve(location));
  return {files.begin(), files.end()};
}

//===--- Loading ----------------------------------------------------------------------------===//

Model::Model(MappedFile file, bool isText, StringRef path, DataFolder folder) try
    : contents(std::move(file)), absolutePath(path.empty() ? "" : makeAbsolute(path)),
      dataFolder(std::move(folder)) {
  if (std::optional<StringRef> other = recognizeOtherFile(contents.bytes))
    throw ModelError(other->str());
  auto proto = std::make_shared<onnx::ModelProto>(isText ? parseText(contents.bytes)
                                                         : parseBinary(contents.bytes));
  checkModelSize(*proto);
  inlineLocalFunctions(*proto);
  expandSparseTensors(*proto->mutable_graph());
  upgradeOldOpset(*proto);
  parsed = std::move(proto);
  declared = signatureOf(*parsed);
  about = metadataOf(*parsed);
  // The opsets follow the graph, so a file that ends between the two still parses.
  if (about.opsets.empty())
    throw ModelError(isText ? "it has no 'opset_import'" : "it is truncated, or names no opset");
  external = externalFilesOf(*this);
} catch (const Error &error) {
  fail<ModelError>("cannot read {0}: {1}", path.empty() ? "the model" : format("'{0}'", path),
                   error.what());
}

Model Model::load(StringRef path) {
  MappedFile file;
  try {
    file = mapFile(path);
  } catch (const Error &error) {
    throw ModelError(error.what());
  }
  return {file, path.ends_with_insensitive(".onnxtxt"), path, DataFolder::ofModel(path)};
}

static MappedFile holdInMemory(std::string bytes) {
  auto owner = std::make_shared<std::string>(std::move(bytes));
  return {*owner, owner};
}

Model Model::fromBytes(std::string bytes, const DataFolder &folder) {
  return {holdInMemory(std::move(bytes)), /*isText=*/false, /*path=*/"", folder};
}

Model Model::fromText(StringRef text) {
  return {holdInMemory(text.str()), /*isText=*/true, /*path=*/"", DataFolder()};
}

} // namespace glassine
