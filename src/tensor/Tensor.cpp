#include "tensor/Tensor.h"

#include "runtime/memory/Objects.h"
#include "support/Error.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include "llvm/Support/MathExtras.h"

#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace glassine {

/// Leaves room to multiply any count by an element's width.
constexpr int64_t maxElementCount = int64_t{1} << 59;

int64_t elementCount(ArrayRef<int64_t> shape) {
  // Zeros are left out of the check, since the strides of an empty tensor must fit too.
  int64_t count = 1;
  for (int64_t extent : shape) {
    if (extent < 0)
      fail<Error>("the shape [{0}] has a negative dimension", llvm::iterator_range(shape));
    if (llvm::MulOverflow(count, std::max<int64_t>(extent, 1), count) || count > maxElementCount)
      fail<Error>("a tensor of shape [{0}] is too large", llvm::iterator_range(shape));
  }
  return llvm::is_contained(shape, 0) ? 0 : count;
}

Extents rowMajorStrides(ArrayRef<int64_t> shape) {
  Extents strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

std::string describeType(DType dtype, ArrayRef<int64_t> shape) {
  return format("{0}[{1}]", nameOf(dtype), llvm::iterator_range(shape));
}

Tensor::Tensor(DType dtype, ArrayRef<int64_t> shape) : Tensor(uninitialized(dtype, shape)) {
  std::memset(data(), 0, byteSize());
}

Tensor::Tensor(DType dtype, ArrayRef<int64_t> shape, void *data, const std::shared_ptr<void> &owner)
    : elementType(dtype), extents(shape), count(elementCount(shape)),
      storage(owner, static_cast<std::byte *>(data)) {}

Tensor Tensor::uninitialized(DType dtype, ArrayRef<int64_t> shape) {
  constexpr int64_t cacheLine = 64;
  size_t bytes =
      llvm::alignTo(std::max<int64_t>(elementCount(shape) * byteWidth(dtype), 1), cacheLine);
  // Before version 2.38, glibc's `aligned_alloc` cannot reuse a freed block of the same size, so
  // the heap of an interpreter's run would grow by gigabytes.
  size_t room = bytes + cacheLine;
  void *block = std::malloc(room), *data = block;
  if (!block)
    fail<RunError>("out of memory for a tensor of type {0}", glassine::describeType(dtype, shape));
  // A block of this size is a fresh mapping, each of whose small pages would take a fault.
  constexpr size_t leastMapped = 32 << 20;
  if (auto page = static_cast<size_t>(getpagesize()); room >= leastMapped)
    madvise(static_cast<char *>(block) - reinterpret_cast<uintptr_t>(block) % page, room,
            MADV_HUGEPAGE);
  return {dtype, shape, std::align(cacheLine, bytes, data, room),
          std::shared_ptr<void>(block, std::free)};
}

Tensor Tensor::fromBytes(DType dtype, ArrayRef<int64_t> shape, StringRef bytes) {
  if (static_cast<int64_t>(bytes.size()) != elementCount(shape) * byteWidth(dtype))
    fail<InternalError>("{0} bytes cannot be {1}", bytes.size(),
                        glassine::describeType(dtype, shape));
  if (isReference(dtype)) {
    auto objects = std::make_shared<runtime::Objects>();
    glassine_tensor copy = objects->copy(
        {static_cast<int32_t>(dtype), shape.size(), shape.data(), bytes.data(), bytes.size()});
    return {dtype, shape, const_cast<void *>(copy.data), objects};
  }
  Tensor tensor = uninitialized(dtype, shape);
  llvm::copy(bytes, reinterpret_cast<char *>(tensor.data()));
  return tensor;
}

Tensor Tensor::ofStrings(ArrayRef<int64_t> shape, ArrayRef<StringRef> texts) {
  runtime::Objects objects;
  Tensor pointers = uninitialized(DType::String, shape);
  for (auto [pointer, text] : llvm::zip_equal(pointers.values<const char *>(), texts)) {
    if (text.contains('\0'))
      throw Error("a string has a zero byte, which is not supported");
    pointer = objects.string(text);
  }
  return pointers.copy();
}

Tensor Tensor::ofItems(DType kind, ArrayRef<Tensor> items) {
  auto described = llvm::map_to_vector(items, std::mem_fn(&Tensor::asArgument));
  glassine_list list{described.size(), described.data()}, *pointer = &list;
  return Tensor(kind, {}, static_cast<void *>(&pointer), nullptr).copy();
}

Tensor Tensor::viewOf(const glassine_tensor &tensor) {
  return {static_cast<DType>(tensor.dtype), ArrayRef(tensor.shape, tensor.rank),
          const_cast<void *>(tensor.data), nullptr};
}

glassine_tensor Tensor::asArgument() const {
  return {static_cast<int32_t>(elementType), extents.size(), extents.data(), data(),
          bytes().size()};
}

std::vector<Tensor> Tensor::items() const {
  std::vector<Tensor> result;
  runtime::forEachItem(runtime::listOf(asArgument()), [&](const glassine_tensor &item) {
    result.emplace_back(static_cast<DType>(item.dtype), ArrayRef(item.shape, item.rank),
                        const_cast<void *>(item.data), storage);
  });
  return result;
}

std::string Tensor::describeType() const {
  if (!isList(elementType))
    return glassine::describeType(elementType, extents);
  size_t length = elementType == DType::Map ? items().front().size() : items().size();
  return format("{0} of {1}", nameOf(elementType), length);
}

Tensor Tensor::scalar(DType dtype, double value) {
  return visitDType(dtype, [&]<typename T>() {
    return of<T>(
        {},
        static_cast<T>(static_cast<std::conditional_t<isMinifloat<T>, double, Widened<T>>>(value)));
  });
}

double Tensor::floatAt(int64_t index) const {
  return visitDType(elementType, [&]<typename T>() {
    return static_cast<double>(static_cast<Widened<T>>(values<T>()[index]));
  });
}

int64_t Tensor::integerAt(int64_t index) const {
  return visitDType(elementType, [&]<typename T>() -> int64_t {
    if constexpr (std::is_integral_v<Widened<T>>)
      return static_cast<int64_t>(static_cast<Widened<T>>(values<T>()[index]));
    else
      fail<InternalError>("{0} has no integers", describeType());
  });
}

Tensor Tensor::reshaped(ArrayRef<int64_t> shape) const {
  if (elementCount(shape) != count)
    fail<InternalError>("cannot reshape {0} to [{1}]", describeType(), llvm::iterator_range(shape));
  return {elementType, shape, data(), storage};
}

} // namespace glassine
