#include "frontend/onnx/tensors.h"

#include <array>
#include <bit>
#include <charconv>

#include "base/dtype.h"
#include "base/scalar.h"
#include "base/text.h"

namespace anyshape::onnx {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "Models and engines are little-endian");

constexpr int64_t kLargestCopied = 4096;

uint64_t number_field(const TensorProto& proto, std::string_view key, uint64_t fallback) {
  const auto found = proto.external_data.find(key);
  if (found == proto.external_data.end()) return fallback;
  const std::string_view text = found->second;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), fallback);
  if (end != text.end() || error != std::errc())
    fail("Its {} is {}, which is not a number.", key, quote(text));
  return fallback;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// Gives each element a byte. In a file, the first of those that share one has its lowest bits.
Tensor unpack_bytes(const Tensor& packed, const Tensor& declared) {
  const int bits = info(declared.dtype()).bits;
  Tensor tensor(declared.dtype(), declared.shape());
  const auto* from = packed.data<uint8_t>();
  auto* to = tensor.data<uint8_t>();
  for (int64_t i = 0, count = tensor.element_count(); i < count; ++i)
    to[i] = (from[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
  return tensor;
}

}  // namespace

DType to_dtype(int64_t data_type) {
  using enum DType;
  using Entry = std::variant<DType, const char*>;
  // clang-format off
  static constexpr std::array<Entry, 27> kTypes{
      "undefined", f32, u8, i8, u16, i16, i32, i64, "string", boolean, f16, f64, u32, u64,
      "complex64", "complex128", bf16, f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, u4, i4, f4e2m1,
      f8e8m0, u2, i2};
  // clang-format on
  if (data_type < 0 || data_type >= std::ssize(kTypes))
    fail("The element type {} is unknown.", data_type);
  if (const auto* dtype = std::get_if<DType>(&kTypes[data_type])) return *dtype;
  fail("The element type {} is not supported.", std::get<const char*>(kTypes[data_type]));
}

const Tensor& TensorReader::read(const TensorProto& proto) {
  try {
    if (!tensors_.contains(&proto)) tensors_.emplace(&proto, decode(proto));
    return tensors_.at(&proto);
  } catch (const Error& error) {
    fail("Cannot read the tensor {}. {}", quote(proto.name), error.what());
  }
}

Tensor TensorReader::decode(const TensorProto& proto) {
  const Tensor declared(to_dtype(proto.data_type), proto.dims, nullptr);
  const int per_byte = 8 / info(declared.dtype()).bits;
  if (per_byte <= 1) return decode_as(proto, declared);
  const int64_t count = declared.element_count();
  const int64_t bytes = count / per_byte + (count % per_byte != 0 ? 1 : 0);
  return unpack_bytes(decode_as(proto, Tensor(DType::u8, {bytes}, nullptr)), declared);
}

Tensor TensorReader::decode_as(const TensorProto& proto, const Tensor& declared) {
  const DType dtype = declared.dtype();
  if (proto.is_external || proto.raw_data) {
    const std::string_view bytes =
        proto.is_external ? external_bytes(proto, declared.byte_count()) : *proto.raw_data;
    if (std::ssize(bytes) != declared.byte_count()) {
      fail("It has {} bytes, but its shape needs {}.", bytes.size(), declared.byte_count());
    }
    const Tensor borrowed = Tensor::borrow(dtype, declared.shape(), bytes.data());
    return bytes.size() <= kLargestCopied ? borrowed.clone() : borrowed;
  }

  // Every other type, small floats included, is listed as integers that hold its bits.
  const bool is_real = dtype == DType::f32 || dtype == DType::f64;
  const int64_t count = is_real ? std::ssize(proto.reals) : std::ssize(proto.integers);
  if (count != declared.element_count()) {
    fail("It has {} elements, but its shape needs {}.", count, declared.element_count());
  }
  Tensor tensor(dtype, declared.shape());
  for (int64_t i = 0; i < count; ++i) {
    if (is_real) {
      write_element(tensor, i, proto.reals[i]);
    } else {
      std::memcpy(tensor.data() + i * size_of(dtype), &proto.integers[i], size_of(dtype));
    }
  }
  return tensor;
}

fs::path TensorReader::locate(std::string_view location) const {
  if (!model_) {
    fail(
        "Its data is in the file {}. Compile from the model's path, or load the external data "
        "first.",
        quote(location));
  }
  // In a Hugging Face cache, the model and its data are both links into one other folder.
  const fs::path folder = fs::canonical(fs::absolute(*model_).parent_path());
  std::error_code error;
  fs::path file = fs::weakly_canonical(folder / location, error);
  if (error ||
      !(is_within(file, folder) || is_within(file, fs::canonical(*model_).parent_path()))) {
    fail("Its data file {} is outside the model's folder.", quote(location));
  }
  return file;
}

std::string_view TensorReader::external_bytes(const TensorProto& proto, int64_t needed) {
  if (!proto.external_data.contains("location")) fail("It is external, but names no file.");
  const std::string_view location = proto.external_data.at("location");
  if (!files_.contains(location)) files_.emplace(location, map_file(locate(location)));
  const std::string_view file = files_.at(location).bytes;
  const uint64_t offset = number_field(proto, "offset", 0);
  const uint64_t length = number_field(proto, "length", needed);
  if (offset > file.size() || length > file.size() - offset) {
    fail("It needs {} bytes from offset {} of {}, which has only {}. Is the file complete?", length,
         offset, quote(location), file.size());
  }
  return file.substr(offset, length);
}

}  // namespace anyshape::onnx
