#pragma once

#include "tensor/Tensor.h"

#include <nanobind/nanobind.h>

/// Tensors to and from NumPy, through its own C API: neither DLPack nor the buffer protocol carries
/// the types of `ml_dtypes`. All need the GIL.
namespace glassine::python {

void importNumPy();

/// A tensor of the elements of `array`, which must outlive it. `array` is first replaced with a
/// copy unless it is dense, aligned and in native byte order. A list is a sequence, a tuple the
/// keys and values of a map, and None an empty optional. Throws `InputError` with `name`.
Tensor viewArray(StringRef name, nanobind::object &array);

/// A tensor of the elements of `array`, for the output `name` to be written into. Throws
/// `InputError` unless it is a dense and writable array of numbers.
Tensor viewDestination(StringRef name, nanobind::handle array);

/// The shape of `value`, if it is an array of the elements that have its indices in `whole`.
std::optional<Extents> cornerShape(nanobind::handle value, nanobind::handle whole);
/// Such a view of `whole`.
nanobind::object cornerOf(nanobind::handle whole, ArrayRef<int64_t> shape);
/// The address of an array's first element. Null for any other object.
const void *dataOf(nanobind::handle value);

/// An array that shares the tensor's elements, and keeps them alive. Strings are copied, and
/// lists become a list, a dict, or an optional's item or None.
nanobind::object toArray(const Tensor &tensor);

/// NumPy's type for a number of ONNX's `TensorProto.DataType`, and the reverse. Both throw `Error`.
nanobind::object numpyTypeOf(int64_t code);
DType dtypeOfNumPy(nanobind::handle type);

/// A read-only view of any object with `__dlpack__`. NumPy's own function lacks bfloat16.
nanobind::object fromDLPack(nanobind::handle object);

} // namespace glassine::python
