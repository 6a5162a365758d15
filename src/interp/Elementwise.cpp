#include "interp/Elementwise.h"

#include "interp/Scalar.h"
#include "ir/ScalarFn.h"
#include "tensor/Convert.h"

namespace glassine {

namespace {
template <typename Fn, typename... In>
Tensor forEachElement(ArrayRef<int64_t> shape, Fn fn, const In *...in) {
  using Out = decltype(fn(*in...));
  Tensor result = Tensor::uninitialized(dtypeOf<Out>(), shape);
  std::span<Out> out = result.values<Out>();
  // Many hundreds of these loops are instantiated, and unrolling them all slows the build.
#pragma clang loop unroll(disable) interleave(disable)
  for (size_t i = 0; i < out.size(); ++i)
    out[i] = fn(in[i]...);
  return result;
}

template <typename T>
Tensor mapTyped(ScalarFn fn, ArrayRef<Tensor> operands) {
  ArrayRef<int64_t> shape = operands.front().shape();
  auto operand = [&](size_t i) { return operands[i].values<T>().data(); };
  return scalar::visitFn<T>(fn, [&]<typename Fn>(Fn meaning) {
    if constexpr (std::is_invocable_v<Fn, T>)
      return forEachElement(shape, meaning, operand(0));
    else if constexpr (std::is_invocable_v<Fn, T, T>)
      return forEachElement(shape, meaning, operand(0), operand(1));
    else
      return forEachElement(shape, meaning, operands[0].values<bool>().data(), operand(1),
                            operand(2));
  });
}
} // namespace

Tensor castElements(const Tensor &tensor, DType dtype) {
  if (tensor.dtype() == dtype)
    return tensor;
  // Widening is exact, and spares a loop for each pair of narrow types.
  DType wide = widened(tensor.dtype());
  if (wide != tensor.dtype() && wide != dtype)
    return castElements(castElements(tensor, wide), dtype);
  return visitDType(tensor.dtype(), [&]<typename From>() {
    auto convertTo = [&]<typename To>() {
      return forEachElement(
          tensor.shape(), [](From x) { return scalar::convert<To>(x); },
          tensor.values<From>().data());
    };
    if constexpr (isNarrow<From>)
      return convertTo.template operator()<Widened<From>>();
    else
      return visitDType(dtype, convertTo);
  });
}

/// The same bytes under another type, apart from any bits that it does not use.
static Tensor reinterpret(const Tensor &tensor, DType dtype) {
  Tensor result = Tensor::uninitialized(dtype, tensor.shape());
  llvm::copy(tensor.bytes(), reinterpret_cast<char *>(result.data()));
  normalizeBools(result);
  if (int64_t bits = bitWidth(dtype); bits < 8)
    for (uint8_t &byte : result.values<uint8_t>())
      byte &= (1 << bits) - 1;
  return result;
}

static Tensor mapQuantization(ScalarFn fn, DType result, ArrayRef<Tensor> operands) {
  Tensor x = castElements(operands[0], DType::F32), zero = castElements(operands[2], DType::F32);
  auto apply = [&](auto meaning) {
    return forEachElement(x.shape(), meaning, x.values<float>().data(),
                          operands[1].values<float>().data(), zero.values<float>().data());
  };
  if (fn == ScalarFn::Dequantize)
    return apply([](float q, float scale, float z) { return scalar::dequantize(q, scale, z); });
  auto [least, greatest] = rangeOf(result);
  return castElements(apply([&](float value, float scale, float z) {
                        return scalar::quantize(value, scale, z, least, greatest);
                      }),
                      result);
}

Tensor mapElements(ScalarFn fn, DType result, ArrayRef<Tensor> operands) {
  if (fn == ScalarFn::Quantize || fn == ScalarFn::Dequantize)
    return mapQuantization(fn, result, operands);
  if (fn == ScalarFn::Cast)
    return castElements(operands.front(), result);
  if (fn == ScalarFn::BitCast)
    return reinterpret(operands.front(), result);
  if (isReference(result))
    return reinterpret(mapTyped<uint64_t>(fn, operands), result);
  SmallVector<Tensor, 3> wide;
  for (const Tensor &operand : operands)
    wide.push_back(castElements(operand, widened(operand.dtype())));
  return castElements(
      visitDType(wide.back().dtype(), [&]<typename T>() { return mapTyped<Widened<T>>(fn, wide); }),
      result);
}

} // namespace glassine
