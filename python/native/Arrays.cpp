#include "Arrays.h"

#include "support/Error.h"

#include <nanobind/ndarray.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace nb = nanobind;

namespace glassine::python {

constexpr std::pair<DType, int> builtInTypes[] = {
    {DType::F32, NPY_FLOAT32}, {DType::I64, NPY_INT64},   {DType::I32, NPY_INT32},
    {DType::F64, NPY_FLOAT64}, {DType::F16, NPY_FLOAT16}, {DType::Bool, NPY_BOOL},
    {DType::U8, NPY_UINT8},    {DType::I8, NPY_INT8},     {DType::U16, NPY_UINT16},
    {DType::I16, NPY_INT16},   {DType::U32, NPY_UINT32},  {DType::U64, NPY_UINT64}};

static nb::object checked(PyObject *result) {
  if (!result)
    throw nb::python_error();
  return nb::steal(result);
}

void importNumPy() {
  if (_import_array() < 0)
    throw nb::python_error();
}

static DType elementTypeOf(StringRef kind, StringRef name, const nb::object &array) {
  int number = PyArray_TYPE(reinterpret_cast<PyArrayObject *>(array.ptr()));
  for (auto [dtype, builtIn] : builtInTypes)
    if (builtIn == number)
      return dtype;
  // A lookup by name is far slower, so it is left for other libraries' types and for synonyms such
  // as `longlong`.
  nb::str typeName(array.attr("dtype").attr("name"));
  if (std::optional<DType> dtype = dtypeFromName(typeName.c_str()))
    return *dtype;
  fail<InputError>("{0} '{1}' has the element type {2}, which Glassine does not support", kind,
                   name, typeName.c_str());
}

static Tensor copyStrings(StringRef name, const nb::object &array, ArrayRef<int64_t> shape) try {
  nb::list elements(array.attr("ravel")().attr("tolist")());
  SmallVector<StringRef> texts;
  for (nb::handle element : elements) {
    Py_ssize_t size = 0;
    if (nb::isinstance<nb::bytes>(element))
      texts.emplace_back(PyBytes_AsString(element.ptr()), PyBytes_Size(element.ptr()));
    else if (!nb::isinstance<nb::str>(element))
      fail<Error>("it is an array of objects, and {0} is not a string", nb::repr(element).c_str());
    else if (const char *text = PyUnicode_AsUTF8AndSize(element.ptr(), &size))
      texts.emplace_back(text, size);
    else
      throw Error(nb::str(nb::python_error().value()).c_str());
  }
  return Tensor::ofStrings(shape, texts);
} catch (const Error &error) {
  fail<InputError>("input '{0}': {1}", name, error.what());
}

static Tensor copyItems(StringRef name, DType kind, nb::handle values) {
  std::vector<nb::object> arrays;
  std::vector<Tensor> items;
  for (nb::handle value : values)
    items.push_back(viewArray(name, arrays.emplace_back(nb::borrow(value))));
  return Tensor::ofItems(kind, items);
}

Tensor viewArray(StringRef name, nb::object &array) {
  if (array.is_none())
    return Tensor::ofItems(DType::Optional, {});
  if (nb::isinstance<nb::list>(array) || nb::isinstance<nb::tuple>(array))
    return copyItems(name, nb::isinstance<nb::list>(array) ? DType::Sequence : DType::Map, array);

  array = checked(PyArray_CheckFromAny(array.ptr(), nullptr, 0, 0,
                                       NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED, nullptr));
  auto *dense = reinterpret_cast<PyArrayObject *>(array.ptr());
  ArrayRef<int64_t> shape(PyArray_DIMS(dense), PyArray_NDIM(dense));
  if (StringRef("OSTU").contains(PyArray_DESCR(dense)->kind))
    return copyStrings(name, array, shape);
  return {elementTypeOf("input", name, array), shape, PyArray_DATA(dense), nullptr};
}

static PyArrayObject *asArray(nb::handle value) {
  return PyArray_Check(value.ptr()) ? reinterpret_cast<PyArrayObject *>(value.ptr()) : nullptr;
}

Tensor viewDestination(StringRef name, nb::handle array) {
  PyArrayObject *dense = asArray(array);
  if (!dense || !PyArray_ISCARRAY(dense) || StringRef("OSTU").contains(PyArray_DESCR(dense)->kind))
    fail<InputError>("output '{0}' can only be written into a NumPy array of numbers that is "
                     "writable, C-contiguous, aligned and in native byte order",
                     name);
  return {elementTypeOf("output", name, nb::borrow(array)),
          ArrayRef<int64_t>(PyArray_DIMS(dense), PyArray_NDIM(dense)), PyArray_DATA(dense),
          nullptr};
}

const void *dataOf(nb::handle value) {
  return asArray(value) ? PyArray_DATA(asArray(value)) : nullptr;
}

std::optional<Extents> cornerShape(nb::handle value, nb::handle whole) {
  PyArrayObject *part = asArray(value), *all = asArray(whole);
  if (!part || PyArray_DATA(part) != PyArray_DATA(all) || PyArray_NDIM(part) != PyArray_NDIM(all) ||
      !PyArray_EquivArrTypes(part, all))
    return std::nullopt;
  for (int axis = 0; axis < PyArray_NDIM(all); ++axis)
    if (PyArray_DIM(part, axis) > PyArray_DIM(all, axis) ||
        (PyArray_DIM(part, axis) > 1 && PyArray_STRIDE(part, axis) != PyArray_STRIDE(all, axis)))
      return std::nullopt;
  return Extents(ArrayRef<int64_t>(PyArray_DIMS(part), PyArray_NDIM(part)));
}

nb::object cornerOf(nb::handle whole, ArrayRef<int64_t> shape) {
  PyArrayObject *all = asArray(whole);
  Py_INCREF(reinterpret_cast<PyObject *>(PyArray_DESCR(all)));
  nb::object view = checked(
      PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(all), PyArray_NDIM(all), shape.data(),
                           PyArray_STRIDES(all), PyArray_DATA(all), NPY_ARRAY_WRITEABLE, nullptr));
  if (PyArray_SetBaseObject(asArray(view), whole.inc_ref().ptr()))
    throw nb::python_error();
  return view;
}

/// Returns a new reference.
static PyArray_Descr *descriptorOf(DType dtype) {
  for (auto [candidate, builtIn] : builtInTypes)
    if (candidate == dtype)
      return PyArray_DescrFromType(builtIn);
  nb::object type = nb::module_::import_("ml_dtypes").attr(nameOf(dtype).str().c_str());
  PyArray_Descr *descriptor = nullptr;
  if (!PyArray_DescrConverter(type.ptr(), &descriptor))
    throw nb::python_error();
  return descriptor;
}

nb::object numpyTypeOf(int64_t code) {
  std::optional<DType> dtype = dtypeFromOnnx(code);
  if (!dtype || isList(*dtype))
    fail<Error>("Glassine has no element type with ONNX's number {0}", code);
  return checked(reinterpret_cast<PyObject *>(
      *dtype == DType::String ? PyArray_DescrFromType(NPY_OBJECT) : descriptorOf(*dtype)));
}

DType dtypeOfNumPy(nb::handle type) {
  if (StringRef("OSTU").contains(nb::str(type.attr("kind")).c_str()))
    return DType::String;
  nb::str name(type.attr("name"));
  if (std::optional<DType> dtype = dtypeFromName(name.c_str()))
    return *dtype;
  fail<Error>("Glassine does not support the element type {0}", name.c_str());
}

/// Keeps a copy of `owner` for as long as the array lives.
template <typename Owner>
static nb::object ownedBy(nb::object array, const Owner &owner) {
  nb::capsule base(new Owner(owner),
                   [](void *held) noexcept { delete static_cast<Owner *>(held); });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()), base.release().ptr()))
    throw nb::python_error();
  return array;
}

nb::object fromDLPack(nb::handle object) {
  using Foreign = nb::ndarray<nb::ro, nb::device::cpu>;
  using Code = nb::dlpack::dtype_code;
  Foreign foreign;
  if (!nb::try_cast(object, foreign, /*convert=*/false)) {
    // The cast hides the producer's own error, if there is one.
    object.attr("__dlpack__")();
    throw nb::buffer_error("it is not in the CPU's memory");
  }
  auto code = static_cast<Code>(foreign.dtype().code);
  StringRef kind = code == Code::Int      ? "int"
                   : code == Code::UInt   ? "uint"
                   : code == Code::Float  ? "float"
                   : code == Code::Bfloat ? "bfloat"
                                          : "";
  std::optional<DType> dtype =
      code == Code::Bool ? DType::Bool
                         : dtypeFromName(kind.str() + std::to_string(foreign.dtype().bits));
  if (!dtype || foreign.dtype().lanes != 1 || foreign.dtype().bits < 8)
    throw nb::buffer_error("its element type is not supported through DLPack");

  Extents strides;
  for (int64_t stride : ArrayRef(foreign.stride_ptr(), foreign.ndim()))
    strides.push_back(stride * byteWidth(*dtype));
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptorOf(*dtype), static_cast<int>(foreign.ndim()), foreign.shape_ptr(),
      strides.data(), const_cast<void *>(foreign.data()), 0, nullptr));
  return ownedBy(array, foreign);
}

static nb::object textOf(StringRef text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

static nb::object toStrings(const Tensor &tensor) {
  nb::list texts;
  for (int64_t i = 0; i < tensor.size(); ++i)
    texts.append(textOf(tensor.stringAt(i)));
  nb::list shape;
  for (int64_t extent : tensor.shape())
    shape.append(extent);
  return nb::module_::import_("numpy").attr("array")(texts, "object").attr("reshape")(shape);
}

static nb::object elementOf(const Tensor &tensor, int64_t i) {
  return tensor.dtype() == DType::String ? textOf(tensor.stringAt(i))
         : tensor.dtype() == DType::Bool ? nb::cast(tensor.integerAt(i) != 0)
         : tensor.dtype() == DType::U64  ? nb::cast(tensor.values<uint64_t>()[i])
         : isFloat(tensor.dtype())       ? nb::cast(tensor.floatAt(i))
                                         : nb::cast(tensor.integerAt(i));
}

static nb::object toObject(const Tensor &list) {
  if (list.dtype() == DType::Map) {
    const auto &entries = list.items();
    nb::dict map;
    for (int64_t i = 0; i < entries[0].size(); ++i)
      map[elementOf(entries[0], i)] = elementOf(entries[1], i);
    return std::move(map);
  }
  nb::list items;
  for (const Tensor &item : list.items())
    items.append(toArray(isReference(item.dtype()) ? item : item.copy()));
  if (list.dtype() == DType::Sequence)
    return std::move(items);
  return items.size() == 0 ? nb::none() : nb::borrow(items[0]);
}

nb::object toArray(const Tensor &tensor) {
  if (isReference(tensor.dtype()))
    return isList(tensor.dtype()) ? toObject(tensor) : toStrings(tensor);
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptorOf(tensor.dtype()), static_cast<int>(tensor.rank()),
      tensor.shape().data(), nullptr, tensor.data(), NPY_ARRAY_CARRAY, nullptr));
  return ownedBy(array, tensor);
}

} // namespace glassine::python
