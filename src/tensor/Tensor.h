#pragma once

#include "glassine/glassine.h"
#include "tensor/DType.h"

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace glassine {

/// The extents of a tensor that exists.
using Extents = SmallVector<int64_t, 4>;

/// The product of `shape`. Throws `Error` for a negative extent or a product that overflows.
int64_t elementCount(ArrayRef<int64_t> shape);

/// The strides, in elements, of a dense row-major tensor.
Extents rowMajorStrides(ArrayRef<int64_t> shape);

/// As errors show a type: "float32[1, 3, 224, 224]".
std::string describeType(DType dtype, ArrayRef<int64_t> shape);

/// A dense row-major tensor in host memory. Copies share their elements. A tensor owns the strings
/// and lists that it points to only if `fromBytes` made it, as `copy` does.
class Tensor {
public:
  /// No tensor.
  Tensor() = default;

  /// Allocates zeroed elements.
  Tensor(DType dtype, ArrayRef<int64_t> shape);

  /// Views elements that `owner` keeps alive, or that outlive the tensor if it is null. They must
  /// be aligned for the type.
  Tensor(DType dtype, ArrayRef<int64_t> shape, void *data, const std::shared_ptr<void> &owner);

  /// Allocates elements for the caller to fill.
  static Tensor uninitialized(DType dtype, ArrayRef<int64_t> shape);

  /// Copies elements from bytes of any alignment, and all that they point to.
  static Tensor fromBytes(DType dtype, ArrayRef<int64_t> shape, StringRef bytes);

  template <typename T>
  static Tensor of(ArrayRef<int64_t> shape, ArrayRef<T> values) {
    return fromBytes(dtypeOf<T>(), shape,
                     {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)});
  }

  /// A rank-0 tensor of `value`, which must be in the type's range.
  static Tensor scalar(DType dtype, double value);

  /// Throws `Error` for a text with a zero byte, at which the runtime's strings end.
  static Tensor ofStrings(ArrayRef<int64_t> shape, ArrayRef<StringRef> texts);
  /// A sequence, optional or map of copies of `items`.
  static Tensor ofItems(DType kind, ArrayRef<Tensor> items);
  /// Views a tensor of the C API.
  static Tensor viewOf(const glassine_tensor &tensor);

  /// A tensor that shares no memory with this one.
  Tensor copy() const { return fromBytes(elementType, extents, bytes()); }
  /// The tensor as the C API takes it. The result points into this object.
  glassine_tensor asArgument() const;

  explicit operator bool() const { return storage != nullptr; }
  DType dtype() const { return elementType; }
  ArrayRef<int64_t> shape() const { return extents; }
  int64_t rank() const { return static_cast<int64_t>(extents.size()); }
  /// The number of elements.
  int64_t size() const { return count; }
  int64_t byteSize() const { return count * byteWidth(elementType); }
  std::byte *data() const { return storage.get(); }
  StringRef bytes() const {
    return {reinterpret_cast<const char *>(data()), static_cast<size_t>(byteSize())};
  }

  /// The elements. `T` must be the host type of `dtype()`.
  template <typename T>
  std::span<T> values() const {
    return {reinterpret_cast<T *>(data()), static_cast<size_t>(count)};
  }

  /// One element of any type, converted. Too slow for inner loops.
  double floatAt(int64_t index) const;
  /// One element of an integer or bool tensor.
  int64_t integerAt(int64_t index) const;

  StringRef stringAt(int64_t index) const { return values<const char *>()[index]; }
  /// The items of a sequence, optional or map, which share its memory.
  std::vector<Tensor> items() const;

  /// The same elements under another shape of equal size.
  Tensor reshaped(ArrayRef<int64_t> shape) const;

  std::string describeType() const;

private:
  DType elementType = DType::F32;
  Extents extents;
  int64_t count = 0;
  std::shared_ptr<std::byte> storage;
};

} // namespace glassine
