#include "runtime/Inputs.h"

#include "runtime/Describe.h"
#include "runtime/Dims.h"
#include "runtime/ElementType.h"
#include "runtime/Failure.h"
#include "runtime/memory/Objects.h"

#include <algorithm>

namespace glassine::runtime {

static bool fitsSignature(const Program &program, const Port &port, const glassine_tensor &input) {
  if (input.dtype != port.dtype || input.rank != port.shape.size())
    return false;
  for (size_t axis = 0; axis < input.rank; ++axis) {
    const DimExpr &dim = program.dims[port.shape[axis]];
    bool fixed = dim.kind == DimExpr::Kind::Constant;
    if (fixed ? input.shape[axis] != dim.constant : input.shape[axis] < 0)
      return false;
  }
  return true;
}

/// Checks that a tensor's parts agree, and those of any items too. `what` names it in errors.
static void checkTensor(const glassine_tensor &tensor, const auto &what, int depth) {
  // The deepest nesting is an optional sequence of maps.
  constexpr int maxDepth = 3;
  auto refuse = [&](const auto &...cause) {
    fail(GLASSINE_BAD_INPUT, what(depth), " is ", describeType(tensor), cause...);
  };
  if (tensor.rank != 0 && !tensor.shape)
    fail(GLASSINE_BAD_INPUT, what(depth), " has a null shape");

  // Zeros are left out of the limit, since the strides of an empty tensor must fit too.
  int64_t width = elementType(tensor.dtype).bytes, bytes = width;
  bool empty = false;
  for (int64_t extent : shapeOf(tensor)) {
    empty |= extent == 0;
    if (extent < 0)
      refuse(", which has a negative size");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes) || bytes > maxSize)
      refuse(", which is too large");
  }
  size_t expected = empty ? 0 : bytes;
  if (tensor.bytes != expected)
    refuse(", which takes ", expected, " bytes, but it has ", tensor.bytes);
  if (!empty && !tensor.data)
    refuse(", but its data is null");
  if (!empty && reinterpret_cast<uintptr_t>(tensor.data) % width != 0)
    refuse(", but its data is not aligned to ", width, " bytes");

  if (isReference(tensor.dtype) && std::ranges::count(elementsOf<const void *>(tensor), nullptr))
    refuse(", but an element is null");
  if (!isList(tensor.dtype))
    return;
  if (tensor.rank != 0 || depth == maxDepth)
    refuse(tensor.rank != 0 ? ", but must have rank 0" : ", which is nested too deeply");
  auto items = itemsOf(tensor);
  if (!items.empty() && !items.data())
    refuse(", but its items are null");
  for (const glassine_tensor &item : items)
    checkTensor(item, what, depth + 1);
  if (tensor.dtype == GLASSINE_OPTIONAL && items.size() > 1)
    refuse(", but has ", items.size(), " items");
  if (tensor.dtype == GLASSINE_MAP && (items.size() != 2 || items[0].rank != 1 ||
                                       items[1].rank != 1 || *items[0].shape != *items[1].shape))
    refuse(", but its items are not keys and as many values");
}

static void checkInput(const Program &program, const Port &port, const glassine_tensor &input) {
  auto what = [&](int depth) {
    return concat(depth == 0 ? "" : "an item of ", "input '", port.name, "'");
  };
  if ((input.rank == 0 || input.shape) && !fitsSignature(program, port, input))
    fail(GLASSINE_BAD_INPUT, what(0), " is ", describeType(input), ", but the model wants ",
         describeType(program, port));
  checkTensor(input, what, 0);
}

/// Reports that the symbol at `axis` of `port` was last set to another value.
[[noreturn]] static void failDisagreement(const Program &program,
                                          std::span<const glassine_tensor> inputs, size_t port,
                                          size_t axis) {
  Slot symbol = program.inputs[port].shape[axis];
  auto describeUse = [&](size_t i, size_t at) {
    return concat(inputs[i].shape[at], " at axis ", at, " of input '", program.inputs[i].name, "'");
  };
  for (size_t other = inputs.size(); other-- > 0;)
    for (size_t at = inputs[other].rank; at-- > 0;)
      if (program.inputs[other].shape[at] == symbol)
        fail(GLASSINE_GUARD_FAILED, "the dimension '", program.inputs[port].dimNames[axis], "' is ",
             describeUse(port, axis), ", but ", describeUse(other, at));
  __builtin_unreachable();
}

void bindInputShapes(const Program &program, std::span<const glassine_tensor> inputs,
                     std::span<int64_t> values, bool &changed) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    checkInput(program, program.inputs[i], inputs[i]);
    for (size_t axis = 0; axis < inputs[i].rank; ++axis) {
      int64_t &value = values[program.inputs[i].shape[axis]];
      changed |= value != inputs[i].shape[axis];
      value = inputs[i].shape[axis];
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    for (size_t axis = 0; axis < inputs[i].rank; ++axis)
      if (values[program.inputs[i].shape[axis]] != inputs[i].shape[axis])
        failDisagreement(program, inputs, i, axis);
}

} // namespace glassine::runtime
