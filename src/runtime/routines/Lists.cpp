// Sequences and optionals whose length only the run knows. An optional is a list of up to one item.

#include "runtime/Describe.h"
#include "runtime/ElementType.h"
#include "runtime/routines/Support.h"

using namespace glassine::runtime;

static void give(Invocation &call, const glassine_list *list) {
  call.result<const glassine_list *>(0, {})[0] = list;
}

/// The tensor as an item. A list never changes, so one that is nested in another needs no copy.
static glassine_tensor keep(Invocation &call, const glassine_tensor &tensor) {
  glassine_tensor flat = tensor;
  flat.dtype = GLASSINE_UINT8;
  flat = call.objects.copy(flat);
  flat.dtype = tensor.dtype;
  return flat;
}

static int64_t lengthOf(Invocation &call) {
  return static_cast<int64_t>(listOf(call.operands[0]).count);
}

/// `position` from the front, where it may be up to `last`.
static size_t placeOf(int64_t position, int64_t length, int64_t last) {
  if (position < -length || position > last)
    refuse("position ", position, " is out of range for a sequence of length ", length);
  return position < 0 ? position + length : position;
}

/// items... -> list
GLASSINE_ROUTINE(list) {
  std::vector<glassine_tensor> items;
  for (const glassine_tensor &operand : call.operands)
    items.push_back(keep(call, operand));
  give(call, call.objects.list(items));
}

/// list -> int64
GLASSINE_ROUTINE(list_length) { call.result<int64_t>(0, {})[0] = lengthOf(call); }

static const glassine_tensor &chosenItem(Invocation &call) {
  int64_t length = lengthOf(call);
  if (length == 0 && call.operands[0].dtype == GLASSINE_OPTIONAL)
    refuse("the optional is empty");
  return itemAt(listOf(call.operands[0]), placeOf(call.integers[0], length, length - 1));
}

/// list [position] -> int64
GLASSINE_ROUTINE(list_rank) {
  call.result<int64_t>(0, {})[0] = static_cast<int64_t>(chosenItem(call).rank);
}

/// list [position] -> item
GLASSINE_ROUTINE(list_item) {
  const glassine_tensor &item = chosenItem(call);
  if (item.dtype != call.resultDType(0))
    refuse("the item is ", describeType(item), ", not ", elementType(call.resultDType(0)).name);
  std::ranges::copy(elementsOf<std::byte>(item), call.resultBytes(0, shapeOf(item)).begin());
}

/// list, item [position, or nothing for the end] -> list
GLASSINE_ROUTINE(list_insert) {
  int64_t length = lengthOf(call);
  size_t place = call.integers.empty() ? length : placeOf(call.integers[0], length, length);
  give(call, call.objects.insert(listOf(call.operands[0]), place, keep(call, call.operands[1])));
}

/// list [position] -> list
GLASSINE_ROUTINE(list_erase) {
  int64_t length = lengthOf(call);
  give(call,
       call.objects.erase(listOf(call.operands[0]), placeOf(call.integers[0], length, length - 1)));
}

/// tensor, int64 lengths [axis, whether the items keep it] -> list
GLASSINE_ROUTINE(list_split) {
  const glassine_tensor &whole = call.operands[0];
  int64_t axis = call.integers[0], extent = whole.shape[axis], start = 0;
  int64_t rows = productOf(shapeOf(whole).first(axis));
  int64_t step = productOf(shapeOf(whole).subspan(axis + 1)) * elementType(whole.dtype).bytes;
  std::vector<glassine_tensor> items;
  std::vector<std::byte> part;
  for (int64_t length : call.operand<int64_t>(1)) {
    if (length < 0 || length > extent - start)
      refuse("a part of length ", length, " does not fit an axis of size ", extent);
    part.resize(rows * length * step);
    for (int64_t row = 0; row < rows && !part.empty(); ++row)
      std::copy_n(&elementsOf<std::byte>(whole)[(row * extent + start) * step], length * step,
                  &part[row * length * step]);
    std::vector<int64_t> shape(whole.shape, whole.shape + whole.rank);
    shape[axis] = length;
    if (!call.integers[1])
      shape.erase(shape.begin() + axis);
    items.push_back(
        keep(call, {whole.dtype, shape.size(), shape.data(), part.data(), part.size()}));
    start += length;
  }
  if (start != extent)
    refuse("the parts' lengths add up to ", start, ", but the axis has size ", extent);
  give(call, call.objects.list(items));
}

/// list [axis, whether it is a new one, the result's shape if there are no items...] -> tensor
GLASSINE_ROUTINE(list_join) {
  call.objects.flatten(listOf(call.operands[0]));
  auto items = itemsOf(call.operands[0]);
  auto axis = static_cast<size_t>(call.integers[0]);
  bool stacks = call.integers[1];
  auto emptyShape = call.integers.subspan(2);
  if (items.empty()) {
    if (emptyShape.empty())
      refuse("the sequence is empty");
    call.resultBytes(0, emptyShape);
    return;
  }
  const glassine_tensor &first = items.front();
  if (first.dtype != call.resultDType(0) || axis >= first.rank + stacks)
    fail(GLASSINE_GUARD_FAILED, "it was not compiled for items such as ", describeType(first));
  std::vector<int64_t> shape(first.shape, first.shape + first.rank);
  if (stacks)
    shape.insert(shape.begin() + call.integers[0], 0);
  shape[axis] = 0;
  for (const glassine_tensor &item : items) {
    bool fits = item.dtype == first.dtype && item.rank == first.rank;
    for (size_t a = 0; fits && a < item.rank; ++a)
      fits = item.shape[a] == first.shape[a] || (!stacks && a == axis);
    if (!fits)
      refuse("it cannot join ", describeType(first), " and ", describeType(item));
    shape[axis] += stacks ? 1 : item.shape[axis];
  }
  std::span<std::byte> result = call.resultBytes(0, shape);
  size_t rows = productOf(std::span(shape).first(axis));
  auto next = result.begin();
  for (size_t row = 0; row < rows && !result.empty(); ++row)
    for (const glassine_tensor &item : items)
      next = std::ranges::copy(
                 elementsOf<std::byte>(item).subspan(row * (item.bytes / rows), item.bytes / rows),
                 next)
                 .out;
}

/// [shape...] texts -> string. A weights file cannot hold pointers, so this stands for a constant.
GLASSINE_ROUTINE(texts) {
  std::ranges::transform(call.texts, call.result<const char *>(0, call.integers).begin(),
                         [](const std::string &text) { return text.c_str(); });
}
