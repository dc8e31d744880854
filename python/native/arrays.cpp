#include "arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

#include <array>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided.h"
#include "base/text.h"

namespace anyshape::python {
namespace {

namespace nb = nanobind;

nb::object helper(const char* name) { return nb::module_::import_("anyshape._arrays").attr(name); }

std::string dtype_name(PyArrayObject* array) {
  return nb::str(nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(array)))).c_str();
}

std::optional<DType> dtype_of(PyArrayObject* array) {
  constexpr std::string_view kKinds = "biuf";  // In the order of DTypeKind.
  const size_t kind = kKinds.find(PyArray_DESCR(array)->kind);
  if (kind != std::string_view::npos && PyArray_TYPE(array) < NPY_USERDEF)
    return find_dtype(static_cast<DTypeKind>(kind), PyArray_ITEMSIZE(array));
  return dtype_name(array) == "bfloat16" ? std::optional(DType::bf16) : std::nullopt;
}

/// `array` is contiguous, and in this machine's byte order.
Tensor from_numpy(nb::object owner, const TensorInfo& input) {
  auto* array = reinterpret_cast<PyArrayObject*>(owner.ptr());
  const std::optional<DType> dtype = dtype_of(array);
  if (!dtype)
    fail("Input {} has type {}, but must be {}.", quote(input.name), dtype_name(array),
         name(input.dtype));
  return {*dtype,
          {PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)},
          {PyArray_DATA(array), [owner = std::move(owner)](void*) {}}};
}

std::optional<DType> dtype_of(nb::dlpack::dtype dtype) {
  if (dtype.lanes != 1 || dtype.bits % 8 != 0) return std::nullopt;
  using Code = nb::dlpack::dtype_code;
  // clang-format off
  switch (static_cast<Code>(dtype.code)) {
    case Code::Bool: return find_dtype(DTypeKind::boolean, dtype.bits / 8);
    case Code::Int: return find_dtype(DTypeKind::signed_integer, dtype.bits / 8);
    case Code::UInt: return find_dtype(DTypeKind::unsigned_integer, dtype.bits / 8);
    case Code::Float: return find_dtype(DTypeKind::floating, dtype.bits / 8);
    case Code::Bfloat: return DType::bf16;
    default: return std::nullopt;
  }
  // clang-format on
}

Tensor from_dlpack(nb::handle value, const TensorInfo& input) {
  nb::ndarray<nb::ro> array;
  const bool is_readable =
      nb::try_cast(value, array, false) && array.device_type() == nb::device::cpu::value;
  if (!is_readable) fail("Input {} is not a dense tensor in CPU memory.", quote(input.name));
  const std::optional<DType> dtype = dtype_of(array.dtype());
  if (!dtype)
    fail("Input {} has a type that anyshape does not support. It must be {}.", quote(input.name),
         name(input.dtype));

  std::vector<int64_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const std::vector<int64_t> strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
  const std::vector<int64_t> dense = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || strides[axis] == dense[axis]) continue;
    Tensor copy(*dtype, std::move(shape));
    copy_strided(static_cast<const std::byte*>(array.data()), strides, copy);
    return copy;
  }
  return {*dtype, std::move(shape), {const_cast<void*>(array.data()), [array](void*) {}}};
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

Tensor to_tensor(nb::handle value, const TensorInfo& input) {
  if (PyArray_CheckExact(value.ptr())) {
    auto* array = reinterpret_cast<PyArrayObject*>(value.ptr());
    if (PyArray_IS_C_CONTIGUOUS(array) && PyArray_ISNOTSWAPPED(array))
      return from_numpy(nb::borrow(value), input);
  } else if (!PyArray_Check(value.ptr()) && nb::hasattr(value, "__dlpack__")) {
    return from_dlpack(value, input);
  }
  return from_numpy(helper("as_dense_array")(value, input.name, to_numpy_dtype(input.dtype)),
                    input);
}

nb::object to_numpy_dtype(DType dtype) {
  // Each is looked up once and kept for the life of the process.
  static std::array<PyObject*, static_cast<size_t>(DType::f64) + 1> known{};
  PyObject*& entry = known[static_cast<size_t>(dtype)];
  if (entry == nullptr) entry = helper("numpy_dtype")(std::string(name(dtype))).release().ptr();
  return nb::borrow(entry);
}

nb::object to_array(Tensor tensor) {
  auto* dtype = reinterpret_cast<PyArray_Descr*>(to_numpy_dtype(tensor.dtype()).release().ptr());
  nb::object array = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, dtype, static_cast<int>(tensor.shape().size()), tensor.shape().data(), nullptr,
      tensor.data(), NPY_ARRAY_CARRAY, nullptr));
  if (!array) throw nb::python_error();
  nb::capsule owner(new Tensor(std::move(tensor)),
                    [](void* p) noexcept { delete static_cast<Tensor*>(p); });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) <
      0)
    throw nb::python_error();
  return array;
}

}  // namespace anyshape::python
