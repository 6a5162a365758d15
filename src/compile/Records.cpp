#include "compile/Records.h"

#include "compile/Options.h"
#include "support/Error.h"

#include "llvm/Support/JSON.h"

namespace glassine {

namespace json = llvm::json;

//===--- The fields of each type, for both directions ---------------------------------------===//

static void forEachField(DeclaredDim &dim, auto field) {
  field("value", dim.value);
  field("name", dim.name);
}

static void forEachField(Declaration &declaration, auto field) {
  field("name", declaration.name);
  field("type", declaration.onnxType);
  field("dtype", declaration.dtype);
  field("shape", declaration.shape);
  field("held_shape", declaration.heldShape);
}

static void forEachField(ModelMetadata &metadata, auto field) {
  field("producer", metadata.producer);
  field("producer_version", metadata.producerVersion);
  field("graph_name", metadata.graphName);
  field("description", metadata.description);
  field("graph_description", metadata.graphDescription);
  field("domain", metadata.domain);
  field("version", metadata.version);
  field("ir_version", metadata.irVersion);
  field("opsets", metadata.opsets);
  field("properties", metadata.properties);
}

static void forEachField(InputHint &hint, auto field) {
  field("shape", hint.shape);
  field("table_size", hint.tableSize);
}

static void forEachField(ModelRecord &record, auto field) {
  field("inputs", record.signature.inputs);
  field("overridable", record.signature.overridable);
  field("outputs", record.signature.outputs);
  field("metadata", record.metadata);
  field("external_files", record.externalFiles);
  field("needs_custom_ops", record.needsCustomOps);
}

static void forEachField(OutcomeRecord &record, auto field) {
  field("library", record.library);
  field("weights", record.weights);
  field("refusal", record.refusal);
  field("needed_values", record.neededValues);
  field("warnings", record.warnings);
}

static void forEachField(LibraryRecord &record, auto field) {
  std::string compiler = version().str();
  field("glassine", compiler);
  field("target", record.target);
  field("cpu", record.cpu);
  field("optimized", record.optimized);
  field("model", record.model);
  field("example_inputs", record.inputs);
}

//===--- Values -----------------------------------------------------------------------------===//

template <typename T>
concept Optional = requires(T value) { value.has_value(); };
template <typename T>
concept Map = requires { typename T::mapped_type; };
template <typename T>
concept List = requires(T value) { value.emplace_back(); };

/// Converts a value to JSON. The reference is not const only because `forEachField` also serves
/// `read`.
template <typename T>
static json::Value write(T &value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, DType>) {
    return nameOf(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    // A name may be any bytes, but a JSON string must be UTF-8.
    return json::isUTF8(value) ? json::Value(value) : json::Array(StringRef(value).bytes());
  } else if constexpr (Optional<T>) {
    return value ? write(*value) : nullptr;
  } else if constexpr (List<T>) {
    json::Array array;
    for (auto &element : value)
      array.push_back(write(element));
    return array;
  } else {
    json::Object object;
    auto add = [&](StringRef key, auto &member) {
      object[json::isUTF8(key) ? key.str() : json::fixUTF8(key)] = write(member);
    };
    if constexpr (Map<T>)
      for (auto &[key, member] : value)
        add(key, member);
    else
      forEachField(value, add);
    return object;
  }
}

/// Returns false if `source` does not have the form of `value`.
template <typename T>
static bool read(const json::Value &source, T &value) {
  auto take = [&](auto found) { return found && (value = T(*found), true); };
  if constexpr (std::is_same_v<T, bool>) {
    return take(source.getAsBoolean());
  } else if constexpr (std::is_integral_v<T>) {
    return take(source.getAsInteger());
  } else if constexpr (std::is_same_v<T, DType>) {
    return take(dtypeFromName(source.getAsString().value_or("")));
  } else if constexpr (std::is_same_v<T, std::string>) {
    std::vector<uint8_t> bytes;
    return take(source.getAsString()) ||
           (read(source, bytes) && (value.assign(bytes.begin(), bytes.end()), true));
  } else if constexpr (Optional<T>) {
    return source.getAsNull() || read(source, value.emplace());
  } else if constexpr (List<T>) {
    const json::Array *array = source.getAsArray();
    return array && llvm::all_of(*array, [&](const json::Value &element) {
             return read(element, value.emplace_back());
           });
  } else {
    const json::Object *object = source.getAsObject();
    if (!object)
      return false;
    bool isValid = true;
    if constexpr (Map<T>)
      for (const auto &[key, member] : *object)
        isValid &= read(member, value[key.str()]);
    else
      forEachField(value, [&](StringRef key, auto &member) {
        // An older library lacks the fields that were added since.
        isValid &= !object->get(key) || read(*object->get(key), member);
      });
    return isValid;
  }
}

template <typename Record>
std::string encode(const Record &record) {
  return format("{0}", write(const_cast<Record &>(record)));
}

template <typename Record>
std::optional<Record> decode(StringRef text) {
  Record record;
  std::optional<json::Value> document = llvm::expectedToOptional(json::parse(text));
  return document && read(*document, record) ? std::optional(record) : std::nullopt;
}

template std::string encode(const ModelRecord &);
template std::string encode(const OutcomeRecord &);
template std::string encode(const LibraryRecord &);
template std::optional<ModelRecord> decode(StringRef);
template std::optional<OutcomeRecord> decode(StringRef);
template std::optional<LibraryRecord> decode(StringRef);

} // namespace glassine
