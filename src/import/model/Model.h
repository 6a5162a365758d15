#pragma once

#include "import/model/DataFolder.h"
#include "support/Files.h"
#include "tensor/DType.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace onnx {
class ModelProto;
} // namespace onnx

namespace glassine {

/// A dim as the file declares it: a value, a name, or neither.
struct DeclaredDim {
  std::optional<int64_t> value;
  std::string name;
};

/// An input or output as the file declares it.
struct Declaration {
  std::string name;
  /// In ONNX's notation: "tensor(float)", "seq(tensor(int64))". Empty if the file gives none.
  std::string onnxType;
  /// Absent unless Glassine has the type.
  std::optional<DType> dtype;
  /// Absent if even the rank is left open.
  std::optional<std::vector<DeclaredDim>> shape;
  /// For an optional tensor, the shape of the tensor that it holds. `shape` is then empty.
  std::vector<DeclaredDim> heldShape;

  /// As errors show it: "float32[batch, 3, ?, ?]".
  std::string describeType() const;
};

struct Signature {
  /// The inputs that must be fed.
  std::vector<Declaration> inputs;
  /// The inputs that have an initializer as their default.
  std::vector<Declaration> overridable;
  std::vector<Declaration> outputs;
};

struct ModelMetadata {
  std::string producer, producerVersion, graphName, description, graphDescription, domain;
  int64_t version = 0, irVersion = 0;
  /// The opset version of each domain, where ONNX's own is "".
  std::map<std::string, int64_t> opsets;
  std::map<std::string, std::string> properties;
};

/// An ONNX model whose weights are still in its files. Copies share everything. Reading one throws
/// `ModelError` with the cause.
class Model {
public:
  /// Reads an `.onnxtxt` file as text, and any other as protobuf.
  static Model load(StringRef path);
  /// Reads protobuf.
  static Model fromBytes(std::string bytes, const DataFolder &folder = {});
  static Model fromText(StringRef text);

  const Signature &signature() const { return declared; }
  const ModelMetadata &metadata() const { return about; }
  /// The absolute paths of the external data, sorted and distinct. They need not exist.
  ArrayRef<std::string> externalFiles() const { return external; }

  /// The names of the main graph's initializers.
  std::vector<std::string> initializerNames() const;

  /// Absolute, or empty for a model from memory.
  StringRef path() const { return absolutePath; }
  /// The model as it was read.
  const MappedFile &file() const { return contents; }
  /// The model without its larger `raw_data`: see WireFormat.h.
  const onnx::ModelProto &proto() const { return *parsed; }
  /// The absolute path of an external data location.
  std::string resolve(StringRef location) const { return dataFolder.resolve(location); }

private:
  Model(MappedFile file, bool isText, StringRef path, DataFolder folder);

  MappedFile contents;
  std::string absolutePath;
  DataFolder dataFolder;
  std::shared_ptr<const onnx::ModelProto> parsed;
  Signature declared;
  ModelMetadata about;
  std::vector<std::string> external;
};

} // namespace glassine
