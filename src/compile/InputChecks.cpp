#include "compile/InputChecks.h"

#include "import/Lists.h"
#include "support/Error.h"
#include "support/Suggest.h"
#include "tensor/Convert.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <numeric>

namespace glassine {

//===--- Names ------------------------------------------------------------------------------===//

static auto allInputs(const Signature &signature) {
  return llvm::concat<const Declaration>(signature.inputs, signature.overridable);
}

static size_t indexAmong(auto &&ports, StringRef kind, StringRef name) {
  for (auto [index, port] : llvm::enumerate(ports))
    if (port.name == name)
      return index;
  SmallVector<StringRef> names;
  for (const Declaration &port : ports)
    names.push_back(port.name);
  throw InputError(describeUnknownName(kind, name, names));
}

const Declaration &inputAt(const Signature &signature, size_t index) {
  size_t required = signature.inputs.size();
  return index < required ? signature.inputs[index] : signature.overridable[index - required];
}

size_t inputIndex(const Signature &signature, StringRef name) {
  return indexAmong(allInputs(signature), "input", name);
}

size_t outputIndex(const Signature &signature, StringRef name) {
  return indexAmong(signature.outputs, "output", name);
}

//===--- Shapes -----------------------------------------------------------------------------===//

bool fitsShape(const Declaration &input, ArrayRef<int64_t> shape) {
  return !input.shape || llvm::equal(*input.shape, shape, [](const auto &dim, int64_t extent) {
    return dim.value.value_or(extent) == extent;
  });
}

/// A hint at the common mistake, such as a missing batch axis, that would explain the shape.
static std::string hintFor(const Declaration &input, ArrayRef<int64_t> shape) {
  size_t rank = input.shape->size();
  if (shape.size() == rank + 1 && shape[0] == 1 && fitsShape(input, shape.drop_front()))
    return "\n  hint: it has a batch axis that the model lacks; drop it with x[0]";

  Extents batched(shape);
  bool lacksBatch = shape.size() + 1 == rank;
  if (lacksBatch)
    batched.insert(batched.begin(), 1);
  if (fitsShape(input, batched))
    return "\n  hint: it has no batch axis; add one with x[None]";
  if (batched.size() != rank || rank < 3)
    return "";

  for (bool isChannelsLast : {true, false}) {
    Extents order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, isChannelsLast ? order.end() - 1 : order.begin() + 2,
                order.end());
    if (fitsShape(input, llvm::map_to_vector(order, [&](int64_t axis) { return batched[axis]; })))
      return format("\n  hint: it looks channels-{0}{1} transpose it with ({2})",
                    isChannelsLast ? "last" : "first",
                    lacksBatch ? " and has no batch axis; add one with x[None], then" : ";",
                    llvm::iterator_range(order));
  }
  return "";
}

static void checkShape(const Declaration &input, DType dtype, ArrayRef<int64_t> shape) {
  if (!fitsShape(input, shape))
    fail<InputError>("input '{0}' is {1}, but the model wants {2}{3}", input.name,
                     describeType(dtype, shape), input.describeType(), hintFor(input, shape));
}

//===--- Values -----------------------------------------------------------------------------===//

SmallVector<DType> typePathOf(const Declaration &input) {
  SmallVector<DType> path;
  for (StringRef rest = input.onnxType;; rest = rest.split('(').second.drop_back()) {
    if (!path.empty() && path.back() == DType::Map) {
      path.push_back(dtypeOfNotation(rest.split(',').first).value_or(DType::I64));
      rest = rest.split(',').second;
    }
    // Import refuses an input without a type.
    if (!isList(path.emplace_back(dtypeOfNotation(rest).value_or(DType::F32))))
      return path;
  }
}

/// The value with its tensors in the wanted types. A plain value fills an optional.
static Tensor convertList(const Declaration &input, const Tensor &value, TypePath wanted) {
  DType kind = wanted.consume_front();
  if (!isList(kind))
    return convertInput(input.name, value, kind);
  bool fillsOptional = kind == DType::Optional && value.dtype() != kind;
  if (value.dtype() != kind && !fillsOptional)
    fail<InputError>("input '{0}' is or holds {1}, but the model wants {2}", input.name,
                     value.describeType(), input.onnxType);
  std::vector<Tensor> items = fillsOptional ? std::vector{value} : value.items();
  if (kind == DType::Optional ? items.size() > 1
                              : kind == DType::Map && (items.size() != 2 || items[0].rank() != 1 ||
                                                       items[0].shape() != items[1].shape()))
    fail<InputError>("input '{0}' does not have the items of {1}", input.name, input.onnxType);
  for (auto [position, item] : llvm::enumerate(items))
    item = convertList(input, item, wanted.drop_front(kind == DType::Map ? position : 0));
  return Tensor::ofItems(kind, items);
}

std::string contentsAsText(const Tensor &tensor) {
  std::string text = tensor.describeType();
  if (isList(tensor.dtype()))
    for (const Tensor &item : tensor.items())
      text += contentsAsText(item);
  else if (tensor.dtype() == DType::String)
    for (int64_t i = 0; i < tensor.size(); ++i)
      text.append(tensor.stringAt(i)).push_back('\0');
  else
    text += tensor.bytes();
  return text;
}

Tensor checkInput(const Declaration &input, const Tensor &tensor) {
  if (input.dtype && isList(*input.dtype))
    return convertList(input, tensor, typePathOf(input));
  // ONNX Runtime does not check a scalar's shape, and programs such as sherpa-onnx rely on that.
  if (input.shape && input.shape->empty() && tensor.rank() > 0 && tensor.size() == 1)
    return checkInput(input, tensor.reshaped({}));
  checkShape(input, tensor.dtype(), tensor.shape());
  // Import refuses an input without a type.
  return convertInput(input.name, tensor, input.dtype.value_or(tensor.dtype()));
}

//===--- Options ----------------------------------------------------------------------------===//

static void checkDims(const Signature &signature, Options &options) {
  llvm::SetVector<StringRef> names;
  for (const Declaration &input : allInputs(signature))
    if (input.shape)
      for (const DeclaredDim &dim : *input.shape)
        if (!dim.name.empty())
          names.insert(dim.name);
  for (const std::string &name : options.optionalDims)
    if (!names.contains(name))
      options.specialization.dims.erase(name);
  for (const auto &[name, value] : options.specialization.dims) {
    if (!names.contains(name))
      throw InputError(describeUnknownName("named dimension", name, names.getArrayRef()));
    if (value < 0)
      fail<InputError>("the dimension '{0}' cannot be {1}", name, value);
  }
}

Signature applyShapeOptions(const Signature &declared, Options &options) {
  checkDims(declared, options);
  Specialization &chosen = options.specialization;
  Signature signature = declared;
  for (auto *ports : {&signature.inputs, &signature.overridable, &signature.outputs})
    for (Declaration &port : *ports)
      if (port.shape)
        for (DeclaredDim &dim : *port.shape)
          if (auto fixed = chosen.dims.find(dim.name); fixed != chosen.dims.end())
            dim = {fixed->second};

  for (const auto &[name, shape] : chosen.shapes) {
    auto &input = const_cast<Declaration &>(inputNamed(signature, name));
    if (llvm::any_of(shape, [](int64_t extent) { return extent < 0; }))
      fail<InputError>("the shape of input '{0}' has a negative dimension", name);
    checkShape(input, input.dtype.value_or(DType::F32), shape);
    input.shape.emplace();
    for (int64_t extent : shape)
      input.shape->push_back({extent});
  }
  for (const std::string &name : chosen.keptInputs)
    inputIndex(signature, name);
  for (auto &[name, tensor] : chosen.bound) {
    // The tensor is copied, since variants are compiled long after the caller's memory may have
    // changed.
    tensor = checkInput(inputNamed(signature, name), tensor);
    tensor = Tensor::fromBytes(tensor.dtype(), tensor.shape(), tensor.bytes());
  }
  for (auto *ports : {&signature.inputs, &signature.overridable})
    std::erase_if(*ports,
                  [&](const Declaration &port) { return chosen.bound.contains(port.name); });
  return signature;
}

} // namespace glassine
