#include "formats/Json.h"

#include "support/Error.h"
#include "support/Files.h"
#include "tensor/Convert.h"
#include "tensor/Print.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/JSON.h"

namespace glassine {
namespace {

namespace json = llvm::json;

/// The parser recurses, as does `flatten`.
constexpr int maxNesting = 64;

std::optional<double> nonFinite(StringRef word) {
  return llvm::StringSwitch<std::optional<double>>(word)
      .CaseLower("nan", NAN)
      .CasesLower("inf", "infinity", INFINITY)
      .CasesLower("-inf", "-infinity", -INFINITY)
      .Default(std::nullopt);
}

/// Makes text fit for the parser: limits its nesting, and quotes a bare NaN or Infinity.
std::string prepare(StringRef text) {
  std::string prepared;
  int depth = 0;
  while (!text.empty()) {
    size_t length = text.take_while([](char c) { return llvm::isAlpha(c) || c == '-'; }).size();
    if (text[0] == '"') {
      for (length = 1; length < text.size() && text[length] != '"';)
        length += text[length] == '\\' ? 2 : 1;
      ++length;
    }
    StringRef token = text.take_front(std::max<size_t>(length, 1));
    text = text.drop_front(token.size());
    depth += (token == "[" || token == "{") - (token == "]" || token == "}");
    if (depth > maxNesting)
      fail<Error>("it is nested more than {0} deep", maxNesting);
    prepared += nonFinite(token) ? ('"' + token.str() + '"') : token.str();
  }
  return prepared;
}

/// The shape that nested lists have if they are as long as their first elements.
Extents leadingShape(const json::Value *value) {
  Extents shape;
  while (const json::Array *list = value ? value->getAsArray() : nullptr) {
    shape.push_back(std::ssize(*list));
    value = list->empty() ? nullptr : &list->front();
  }
  return shape;
}

void flatten(const json::Value &value, ArrayRef<int64_t> shape,
             std::vector<const json::Value *> &elements) {
  const json::Array *list = value.getAsArray();
  if (shape.empty() ? list != nullptr : !list || std::ssize(*list) != shape[0])
    fail<Error>("its lists are not rectangular: they differ in length or depth after {0} elements",
                elements.size());
  if (!list)
    return elements.push_back(&value);
  for (const json::Value &item : *list)
    flatten(item, shape.drop_front(), elements);
}

template <typename T>
std::optional<T> toElement(const json::Value &value) {
  if constexpr (std::is_integral_v<Widened<T>>) {
    if (std::optional<bool> truth = value.getAsBoolean())
      return convertElement<T>(*truth);
    if (std::optional<uint64_t> natural = value.getAsUINT64())
      return convertElement<T>(*natural);
    // An integer too large for 64 bits was parsed as a double, which may have rounded into range.
    std::optional<int64_t> integer = value.getAsInteger();
    bool exact = integer && (std::abs(static_cast<double>(*integer)) < 0x1p53 ||
                             format("{0}", value) == std::to_string(*integer));
    return exact ? convertElement<T>(*integer) : std::nullopt;
  } else {
    std::optional<StringRef> word = value.getAsString();
    std::optional<double> number = word ? nonFinite(*word) : value.getAsNumber();
    return number && (word || std::isfinite(*number)) ? convertElement<T>(*number) : std::nullopt;
  }
}

Tensor fromLists(const json::Value &data, DType dtype) {
  Extents shape = leadingShape(&data);
  std::vector<const json::Value *> elements;
  flatten(data, shape, elements);
  if (dtype == DType::String) {
    SmallVector<StringRef> texts;
    for (const json::Value *element : elements) {
      if (!element->getAsString())
        fail<Error>("{0:40} is not a string", format("{0}", *element));
      texts.push_back(*element->getAsString());
    }
    return Tensor::ofStrings(shape, texts);
  }
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  visitDType(dtype, [&]<typename T>() {
    for (int64_t index = 0; index < tensor.size(); ++index) {
      std::optional<T> element = toElement<T>(*elements[index]);
      if (!element)
        fail<Error>("{0:40} at element {1} does not fit {2}", format("{0}", *elements[index]),
                    formatIndex(shape, index), nameOf(dtype));
      tensor.values<T>()[index] = *element;
    }
  });
  return tensor;
}

Tensor fromObject(const json::Object &object, DType dtype) {
  const json::Value *data = object.get("data");
  if (!data)
    fail<Error>(R"(it is an object without "data"; a tensor is nested lists, or an object with )"
                R"("dtype", "shape" and "data")");
  if (const json::Value *name = object.get("dtype")) {
    std::optional<DType> named = dtypeFromName(name->getAsString().value_or(""));
    if (!named || isList(*named))
      fail<Error>("its dtype {0} is not the NumPy name of a supported type", *name);
    dtype = *named;
  }
  Tensor tensor = fromLists(*data, dtype);

  const json::Value *extents = object.get("shape");
  if (!extents)
    return tensor;
  std::vector<int64_t> shape;
  json::Path::Root path;
  if (!json::fromJSON(*extents, shape, path))
    fail<Error>("its shape is not a list of integers");
  bool isFlatOrEmpty = tensor.rank() <= 1 || tensor.size() == 0;
  if (elementCount(shape) != tensor.size() || !(isFlatOrEmpty || tensor.shape().equals(shape)))
    fail<Error>("its shape is {0}, but its data is {1}", *extents, tensor.describeType());
  return tensor.reshaped(shape);
}

Tensor fromValue(const json::Value &value, TypePath wanted) {
  DType kind = wanted.consume_front();
  const json::Object *object = value.getAsObject();
  if (!isList(kind))
    return object ? fromObject(*object, kind) : fromLists(value, kind);
  std::vector<Tensor> items;
  if (kind == DType::Optional && !value.getAsNull()) {
    items.push_back(fromValue(value, wanted));
  } else if (kind == DType::Sequence) {
    if (!value.getAsArray())
      fail<Error>("it is not a list, as a sequence must be");
    for (const json::Value &item : *value.getAsArray())
      items.push_back(fromValue(item, wanted));
  } else if (kind == DType::Map) {
    if (!object)
      fail<Error>("it is not an object, as a map must be");
    json::Array keys, values;
    for (const json::Object::value_type *entry : json::sortedElements(*object)) {
      int64_t number = 0;
      bool isNumber =
          wanted[0] != DType::String && !StringRef(entry->first).getAsInteger(10, number);
      keys.push_back(isNumber ? json::Value(number) : entry->first.str());
      values.push_back(entry->second);
    }
    items = {fromLists(std::move(keys), wanted[0]), fromLists(std::move(values), wanted[1])};
  }
  return Tensor::ofItems(kind, items);
}

json::Value parse(StringRef text) {
  llvm::Expected<json::Value> value = json::parse(prepare(decodeText(text)));
  if (!value)
    fail<Error>("it is not valid JSON: {0}", llvm::toString(value.takeError()));
  return std::move(*value);
}

/// Whether an object is the value of the only input: a map, or a tensor with its "data".
bool isValueOf(const json::Object &object, StringRef name, TypePath type) {
  const json::Value *own = object.get(name);
  if (llvm::is_contained(type, DType::Map))
    return !own || !(own->getAsObject() || own->getAsArray() || own->getAsNull());
  // An input may itself be called "data" or "shape".
  auto isField = [](auto &entry) {
    return llvm::is_contained({"dtype", "shape", "data"}, StringRef(entry.first));
  };
  return object.get("data") && (!own || (object.size() > 1 && llvm::all_of(object, isField)));
}

} // namespace

Tensor parseJsonTensor(StringRef text, TypePath wanted) { return fromValue(parse(text), wanted); }

std::optional<std::vector<NamedTensor>> parseJsonObject(StringRef text, const WantedTypes &wanted,
                                                        StringRef only) {
  json::Value document = parse(text);
  const json::Object *object = document.getAsObject();
  if (!object || (!only.empty() && isValueOf(*object, only, wanted.at(only.str()))))
    return std::nullopt;
  std::vector<NamedTensor> values;
  for (const json::Object::value_type *entry : json::sortedElements(*object)) {
    std::string name = entry->first.str();
    try {
      auto type = wanted.find(name);
      values.push_back({name, type == wanted.end() ? Tensor(DType::F32, {0})
                                                   : fromValue(entry->second, type->second)});
    } catch (const Error &error) {
      fail<Error>("the value of '{0}': {1}", name, error.what());
    }
  }
  return values;
}

} // namespace glassine
