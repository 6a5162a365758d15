// The ops of `ai.onnx.ml` that prepare features, and those on maps.

#include "import/Importer.h"
#include "import/ops/Ops.h"
#include "import/ops/Tables.h"
#include "import/ops/ml/Scores.h"
#include "import/ops/movement/Selection.h"
#include "import/ops/text/Strings.h"

#include <cmath>

namespace glassine {

using enum ScalarFn;

/// A list with one value for all features or one for each, as a tensor that broadcasts to `x`.
static Value perFeature(Node &node, Value x, const Tensor &list, StringRef name) {
  check(list.size() > 0, "it needs '{0}' for {1}", name, nameOf(dtypeOf(x)));
  Value values = node.emit().cast(node.constant(list), dtypeOf(x));
  if (list.size() == 1)
    return node.emit().reshape(values, {});
  std::string reason =
      format("'{0}' has {1} values, not one or one for each feature", name, list.size());
  check(rankOf(x) > 0, "{0}", reason);
  node.unify(shapeOf(x).back(), list.size(), reason);
  return values;
}

/// Integers become float32.
static Value asFloats(Node &node, Value x) {
  return isFloat(dtypeOf(x)) ? x : node.emit().cast(x, DType::F32);
}

static Value importScaler(Node &node) {
  Value x = asFloats(node, node.input(0));
  for (auto [fn, name] : {std::pair(Sub, "offset"), {Mul, "scale"}})
    if (node.hasAttr(name))
      x = node.map(fn, {x, perFeature(node, x, vectorOf<float>(node.floatsAttr(name)), name)});
  return node.emit().cast(x, DType::F32);
}

static Value importNormalizer(Node &node) {
  Value x = asFloats(node, readFeatures(node));
  StringRef kind = node.choiceAttr("norm", {"MAX", "L1", "L2"});
  Value norm = kind == "MAX" ? node.emit().reduce(Reduction::Max, x, {1})
                             : lpNorm(node, x, kind == "L1" ? 1 : 2, [&](Value terms) {
                                 return node.emit().reduce(Reduction::Sum, terms, {1});
                               });
  x = node.map(Div, {x, node.map(Select, {node.map(Equal, {norm, 0}), 1, norm})});
  return node.emit().reshape(node.emit().cast(x, DType::F32), shapeOf(node.input(0)));
}

static Value importImputer(Node &node) {
  Value x = node.input(0);
  if (!isFloat(dtypeOf(x))) {
    constexpr StringRef name = "imputed_value_int64s";
    Value isMissing = node.map(Equal, {node.emit().cast(x, DType::I64),
                                       node.scalar(node.intAttr("replaced_value_int64"))});
    return node.map(
        Select, {isMissing, perFeature(node, x, vectorOf<int64_t>(node.intsAttr(name)), name), x});
  }
  constexpr StringRef name = "imputed_value_floats";
  float missing = node.floatAttr("replaced_value_float");
  Value isMissing = std::isnan(missing) ? node.map(IsNaN, {x}) : node.map(Equal, {x, missing});
  return node.map(
      Select, {isMissing, perFeature(node, x, vectorOf<float>(node.floatsAttr(name)), name), x});
}

static Value importBinarizer(Node &node) {
  Value x = node.input(0);
  Value real = isFloat(dtypeOf(x)) ? x : node.emit().cast(x, DType::F64);
  return node.emit().cast(node.map(Less, {node.floatAttr("threshold"), real}), dtypeOf(x));
}

/// A vector gives one row, as in ONNX's reference.
static Value importArrayFeatureExtractor(Node &node) {
  Value x = node.input(0), columns = node.input(1);
  check(rankOf(x) > 0, "the input needs an axis");
  if (rankOf(x) == 1)
    x = readFeatures(node);
  return takeAlong(node, x, rankOf(x) - 1, node.emit().reshape(columns, product(shapeOf(columns))));
}

/// Each operand is cut or filled up with zeros to its stated width.
static Value importFeatureVectorizer(Node &node) {
  Extents widths = node.intsAttr("inputdimensions");
  check(widths.empty() || widths.size() == node.inputs().size(),
        "'inputdimensions' must have a value for each input");
  SmallVector<Value> parts;
  for (auto [index, x] : llvm::enumerate(node.inputs())) {
    ArrayRef<Dim> shape = shapeOf(x);
    Dim rows = shape.size() > 1 ? shape.consume_front() : 1, width = product(shape);
    Dim wanted = widths.empty()
                     ? width
                     : node.extent(widths[index], "'inputdimensions' has a negative value");
    parts.push_back(
        node.emit().pad(node.emit().reshape(node.emit().cast(x, DType::F32), {rows, width}),
                        zeroOf(node, DType::F32), {0, 0}, {0, wanted - width}));
  }
  return concatenate(node, parts, 1);
}

//===--- Categories -------------------------------------------------------------------------===//

static Value importOneHotEncoder(Node &node) {
  Value x = node.input(0);
  Tensor categories = readStringsOrIntegers(node, "cats_strings", "cats_int64s");
  // NaN would become the category 0.
  if (isFloat(dtypeOf(x)))
    x = node.emit().cast(node.map(Select, {node.map(IsNaN, {x}), -INFINITY, x}), DType::I64);
  Value positions = lookUp(node, x, categories, /*mustFind=*/!node.flagAttr("zeros", true));
  Value isHot = node.map(
      Equal, {withTrailingAxes(node, positions, 1), node.emit().iota(Dim(categories.size()), 0)});
  return node.emit().cast(isHot, DType::F32);
}

static Value readDefault(Node &node, DType dtype) {
  if (node.hasAttr("default_tensor")) {
    Value given = node.tensorAttr("default_tensor");
    check(product(shapeOf(given)) == 1 && dtypeOf(given) == dtype,
          "'default_tensor' must be one {0}", nameOf(dtype));
    return given;
  }
  if (dtype == DType::String)
    return node.strings(node.hasAttr("default_string") ? node.stringAttr("default_string").str()
                                                       : "_Unused");
  return isFloat(dtype) ? node.emit().scalar(dtype, node.floatAttr("default_float", -0.0F))
                        : node.emit().cast(node.scalar(node.intAttr("default_int64", -1)), dtype);
}

/// The value for the key that each element of the operand equals, or else the node's default.
static Value encode(Node &node, const Tensor &keys, const Tensor &values) {
  check(keys.size() == values.size(), "it has {0} keys, but {1} values", keys.size(),
        values.size());
  Value fallback = node.emit().reshape(readDefault(node, values.dtype()), Dim(1));
  return valuesAt(node, node.emit().concat({node.constant(values), fallback}, 0),
                  lookUp(node, node.input(0), keys));
}

/// Maps strings to integers or integers to strings, whichever the operand's type asks for.
static Value encodeEitherWay(Node &node, const Tensor &strings, const Tensor &integers) {
  return dtypeOf(node.input(0)) == DType::String ? encode(node, strings, integers)
                                                 : encode(node, integers, strings);
}

static Value importCategoryMapper(Node &node) {
  return encodeEitherWay(node, vectorOf(node.stringsAttr("cats_strings")),
                         vectorOf<int64_t>(node.intsAttr("cats_int64s")));
}

/// The one attribute of the node whose name begins with `start`.
static Tensor readTypedList(Node &node, const std::string &start) {
  SmallVector<Tensor, 1> lists;
  if (node.hasAttr(start + "_strings"))
    lists.push_back(vectorOf(node.stringsAttr(start + "_strings")));
  if (node.hasAttr(start + "_int64s"))
    lists.push_back(vectorOf<int64_t>(node.intsAttr(start + "_int64s")));
  if (node.hasAttr(start + "_floats"))
    lists.push_back(vectorOf<float>(node.floatsAttr(start + "_floats")));
  if (node.hasAttr(start + "_tensor"))
    lists.push_back(node.tensorAttrValue(start + "_tensor"));
  check(lists.size() == 1, "it needs exactly one attribute '{0}_*'", start);
  return lists.front().reshaped(lists.front().size());
}

static Value importLabelEncoder(Node &node) {
  if (node.opset() >= 2)
    return encode(node, readTypedList(node, "keys"), readTypedList(node, "values"));
  Tensor classes = vectorOf(node.stringsAttr("classes_strings"));
  return encodeEitherWay(node, classes, vectorOf<int64_t>(axisRange(0, classes.size())));
}

//===--- Maps -------------------------------------------------------------------------------===//

/// The keys and the values of the node's operand, as vectors.
static std::pair<Value, Value> readEntries(Node &node, const Shape &keyBound = {}) {
  Contents map = node.importer().contentsOf(node.input(0));
  auto [keys, values] = map.itemNotation().split(',');
  std::optional<DType> keyType = dtypeOfNotation(keys);
  check(keyType && values == tensorNotation(map.dtype), "its input cannot be {0}", map.notation);
  check(keyBound.empty() || keyType == DType::I64, "the map's keys must be int64");
  Dim count = node.sizeFromRun("entries");
  SmallVector<Value> entries = node.call(
      {"map_entries", {node.input(0)}, {{*keyType, {count}}, {map.dtype, {count}}}, keyBound});
  return {entries[0], entries[1]};
}

/// A row of `width` zeros, with `values` at `positions`. Those that equal `width` are left out.
static Value spread(Node &node, Value values, Value positions, Value zero, int64_t width) {
  Value row = node.emit().scatter(std::nullopt, node.emit().broadcast(zero, Dim(width) + 1), values,
                                  positions, {-1});
  return node.emit().reshape(sliceAxis(node, row, 0, 0, width), {1, width});
}

static Value importDictVectorizer(Node &node) {
  Tensor vocabulary = readStringsOrIntegers(node, "string_vocabulary", "int64_vocabulary");
  auto [keys, values] = readEntries(node);
  return spread(node, values, lookUp(node, keys, vocabulary), zeroOf(node, dtypeOf(values)),
                vocabulary.size());
}

static Value importCastMap(Node &node) {
  StringRef to = node.choiceAttr("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
  DType dtype = to == "TO_FLOAT" ? DType::F32 : to == "TO_STRING" ? DType::String : DType::I64;
  auto convert = [&](Value x) {
    return dtype == DType::String || dtypeOf(x) == DType::String ? castStrings(node, x, dtype)
                                                                 : node.emit().cast(x, dtype);
  };
  if (node.choiceAttr("map_form", {"DENSE", "SPARSE"}) == "SPARSE") {
    int64_t width = node.intAttr("max_map", 1);
    check(width > 0, "'max_map' must be positive, not {0}", width);
    auto [keys, values] = readEntries(node, {width});
    return spread(node, convert(values), keys, convert(zeroOf(node, DType::F32)), width);
  }
  auto [keys, values] = readEntries(node);
  check(dtypeOf(keys) == DType::I64, "the map's keys must be int64");
  Dim count = shapeOf(keys)[0];
  Value order = topPositions(node, keys, 0, count, /*largest=*/false);
  return node.emit().reshape(convert(valuesAt(node, values, order)), {1, count});
}

static Value importZipMap(Node &node) {
  Tensor labels = readStringsOrIntegers(node, "classlabels_strings", "classlabels_int64s");
  Value scores =
      node.conformAxis(readFeatures(node), 1, labels.size(),
                       format("it has {0} labels, and needs a column for each", labels.size()));
  return node.importer().emitListCall(
      {"map_rows", {node.constant(labels), scores}},
      {format("seq(map({0},tensor(float)))", nameOf(labels.dtype())), DType::F32});
}

OpFamily featureOps() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", importArrayFeatureExtractor},
      {"ai.onnx.ml.Binarizer", importBinarizer},
      {"ai.onnx.ml.CastMap", importCastMap},
      {"ai.onnx.ml.CategoryMapper", importCategoryMapper},
      {"ai.onnx.ml.DictVectorizer", importDictVectorizer},
      {"ai.onnx.ml.FeatureVectorizer", importFeatureVectorizer},
      {"ai.onnx.ml.Imputer", importImputer},
      {"ai.onnx.ml.LabelEncoder", importLabelEncoder},
      {"ai.onnx.ml.Normalizer", importNormalizer},
      {"ai.onnx.ml.OneHotEncoder", importOneHotEncoder},
      {"ai.onnx.ml.Scaler", importScaler},
      {"ai.onnx.ml.ZipMap", importZipMap},
  };
}

} // namespace glassine
