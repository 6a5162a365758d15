// The part of `Context` that calls routines.

#include "runtime/Context.h"
#include "runtime/Describe.h"
#include "runtime/Dims.h"
#include "runtime/ElementType.h"

#include <algorithm>

namespace glassine::runtime {

class Context::StepInvocation final : public Invocation {
public:
  StepInvocation(Context &context, const Invoke &step)
      : Invocation(context.objects, context.pool, context.sites[step.site]), context(context),
        step(step) {}

  int32_t resultDType(size_t index) const override { return step.results[index].dtype; }

  std::span<std::byte> resultBytes(size_t index, std::span<const int64_t> shape) override {
    const Invoke::Tensor &result = step.results[index];
    int64_t bytes = elementType(result.dtype).bytes;
    bool fits = shape.size() == result.shape.size();
    for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
      if (std::ranges::count(step.symbols, result.shape[axis]))
        context.values[result.shape[axis]] = shape[axis];
      fits = context.values[result.shape[axis]] == shape[axis];
      if (__builtin_mul_overflow(bytes, shape[axis], &bytes) || bytes < 0 || bytes > maxSize)
        refuse("its result would be too large");
    }
    if (!fits)
      fail(GLASSINE_GUARD_FAILED, "it was not compiled for a result such as ",
           describeType({result.dtype, shape.size(), shape.data()}));
    return {static_cast<std::byte *>(context.allocateOnHeap(result.buffer, bytes)),
            static_cast<size_t>(bytes)};
  }

private:
  Context &context;
  const Invoke &step;
};

void Context::work(const Invoke &step) {
  // The operands point into `numbers`, so it is complete before they are made.
  numbers.clear();
  for (const Invoke::Tensor &operand : step.operands)
    for (Slot slot : operand.shape)
      numbers.push_back(values[slot]);
  for (Slot slot : step.integers)
    numbers.push_back(values[slot]);
  operands.clear();
  const int64_t *next = numbers.data();
  for (const Invoke::Tensor &operand : step.operands) {
    size_t bytes = elementType(operand.dtype).bytes;
    for (Slot slot : operand.shape)
      bytes *= values[slot];
    operands.push_back(
        {operand.dtype, operand.shape.size(), next, addresses[operand.buffer], bytes});
    next += operand.shape.size();
  }

  StepInvocation invocation(*this, step);
  invocation.operands = operands;
  invocation.integers = {next, step.integers.size()};
  invocation.texts = step.texts;
  invocation.customOp = step.isCustom ? &model->customOps[step.site] : nullptr;
  try {
    reinterpret_cast<Routine>(model->functions[step.routine])(invocation);
  } catch (Failure &failure) {
    failure.message = describeNode(program.nodes[step.node]) + ": " + failure.message;
    throw;
  }
  if (objects.isCollectionDue())
    collectGarbage();
  use.objects = static_cast<int64_t>(objects.bytes());
  requireRoom();
}

} // namespace glassine::runtime
