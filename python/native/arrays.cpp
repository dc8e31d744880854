#include "arrays.h"

#include <nanobind/stl/string.h>

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "base/error.h"
#include "base/strided.h"
#include "base/text.h"
#include "dlpack.h"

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
  const auto found = std::ranges::find(all_dtypes(), dtype_name(array), &DTypeInfo::name);
  return found != all_dtypes().end() ? std::optional(found->dtype) : std::nullopt;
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

Tensor from_view(ForeignView view) {
  if (view.strides.empty())
    return {view.dtype, std::move(view.shape), {std::move(view.owner), view.data}};
  Tensor copy(view.dtype, std::move(view.shape));
  copy_strided(view.data, view.strides, copy);
  return copy;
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
  } else if (int64_t number = 0; input.dtype == DType::i64 && PyLong_CheckExact(value.ptr()) &&
                                 nb::try_cast(value, number)) {
    const auto held = std::make_shared<int64_t>(number);
    return {DType::i64, {}, held};
  } else if (auto view =
                 PyArray_Check(value.ptr()) ? std::nullopt : view_foreign(value, input.name)) {
    return from_view(std::move(*view));
  }
  return from_numpy(helper("as_dense_array")(value, input.name, to_numpy_dtype(input.dtype)),
                    input);
}

nb::object to_numpy_dtype(DType dtype) {
  // Each is looked up once and kept for the life of the process.
  static std::array<PyObject*, kDTypeCount> known{};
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
