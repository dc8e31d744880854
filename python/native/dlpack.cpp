#include "dlpack.h"

#include <nanobind/ndarray.h>

#include <array>

#include <algorithm>
#include "base/dtype.h"
#include "base/error.h"
#include "base/strided.h"
#include "base/text.h"

namespace anyshape::python {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;
using DlTensor = nb::dlpack::dltensor;

// DLPack 1's table of C functions, which is many times faster than the Python protocol.
struct Version {
  uint32_t major = 1;
  uint32_t minor = 0;
};
struct ManagedTensor {
  Version version;
  void* context;
  void (*deleter)(ManagedTensor*);
  uint64_t flags;
  DlTensor tensor;
};
struct ExchangeApi {
  Version version;
  const void* previous;
  const void* allocate;
  const void* export_owned;
  int (*import_owned)(ManagedTensor* tensor, void** object);
  int (*export_view)(void* object, DlTensor* tensor);  // May be null.
};

const ExchangeApi* find_api(nb::handle type) {
  static PyObject* const attribute = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  const nb::object capsule = nb::getattr(type, nb::handle(attribute), nb::none());
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->version.major == Version().major ? api : nullptr;
}

uint8_t type_code(DType dtype) {
  constexpr uint8_t kFloat8e4m3fn = 10;  // The other 8-bit floats follow it as they do in DType.
  if (is_float(dtype) && info(dtype).bits == 8)
    return kFloat8e4m3fn + static_cast<uint8_t>(dtype) - static_cast<uint8_t>(DType::f8e4m3fn);
  constexpr std::array kCodes{Code::Bool, Code::Int, Code::UInt,
                              Code::Float};  // In the order of DTypeKind.
  return static_cast<uint8_t>(dtype == DType::bf16 ? Code::Bfloat
                                                   : kCodes[static_cast<size_t>(info(dtype).kind)]);
}

/// Nothing for a type of under 8 bits, because DLPack packs those.
std::optional<nb::dlpack::dtype> to_dlpack(DType dtype) {
  if (info(dtype).bits < 8) return std::nullopt;
  return nb::dlpack::dtype{type_code(dtype), static_cast<uint8_t>(info(dtype).bits), 1};
}

ForeignView describe(const DlTensor& tensor, std::string_view name, std::shared_ptr<void> owner) {
  const auto type = std::ranges::find_if(
      all_dtypes(), [&](const DTypeInfo& entry) { return to_dlpack(entry.dtype) == tensor.dtype; });
  if (type == all_dtypes().end())
    fail("Input {} has an element type that anyshape does not support.", quote(name));
  ForeignView view{type->dtype,
                   static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                   {tensor.shape, tensor.shape + tensor.ndim},
                   {},
                   std::move(owner)};
  int64_t dense = 1;
  for (int axis = tensor.ndim - 1; tensor.strides != nullptr && axis >= 0;
       dense *= tensor.shape[axis--]) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != dense)
      view.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  }
  return view;
}

/// What the other library holds until it is done with the elements.
struct Export {
  ManagedTensor managed;
  Tensor tensor;
  std::vector<int64_t> strides;
};

}  // namespace

std::optional<ForeignView> view_foreign(nb::handle value, std::string_view name) {
  DlTensor tensor;
  std::shared_ptr<void> owner;
  if (const ExchangeApi* api = find_api(value.type());
      api != nullptr && api->export_view != nullptr) {
    if (api->export_view(value.ptr(), &tensor) == 0)
      owner = {value.inc_ref().ptr(), [](PyObject* object) { Py_DECREF(object); }};
    PyErr_Clear();
  } else if (!nb::hasattr(value, "__dlpack__")) {
    return std::nullopt;
  } else if (const auto array = std::make_shared<nb::ndarray<nb::ro>>();
             nb::try_cast(value, *array, false)) {
    tensor = {const_cast<void*>(array->data()),         {array->device_type(), 0},
              static_cast<int32_t>(array->ndim()),      array->dtype(),
              const_cast<int64_t*>(array->shape_ptr()), const_cast<int64_t*>(array->stride_ptr())};
    owner = array;
  }
  if (owner == nullptr || tensor.device.device_type != nb::device::cpu::value)
    fail("Input {} is not a dense tensor in CPU memory.", quote(name));
  return describe(tensor, name, std::move(owner));
}

nb::object to_foreign(Tensor tensor, nb::handle type) {
  const ExchangeApi* api = find_api(type);
  if (api == nullptr)
    fail("{} lacks DLPack's C interface, which PyTorch has from 2.11 on.", nb::repr(type).c_str());
  const std::optional<nb::dlpack::dtype> dtype = to_dlpack(tensor.dtype());
  if (!dtype)
    fail("{} cannot hold {}. Pass NumPy arrays.", nb::repr(type).c_str(), name(tensor.dtype()));
  auto* held = new Export{{}, std::move(tensor), {}};
  const std::vector<int64_t>& shape = held->tensor.shape();
  held->strides = dense_strides(shape);
  held->managed = {{},
                   held,
                   [](ManagedTensor* managed) { delete static_cast<Export*>(managed->context); },
                   0,
                   {held->tensor.data(),
                    {nb::device::cpu::value, 0},
                    static_cast<int32_t>(shape.size()),
                    *dtype,
                    const_cast<int64_t*>(shape.data()),
                    held->strides.data()}};
  void* object = nullptr;
  if (api->import_owned(&held->managed, &object) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

}  // namespace anyshape::python
