#include "cli/npy.h"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <deque>

#include "base/dtype.h"
#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/strided.h"
#include "base/text.h"

namespace anyshape::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // After the two bytes of the version.
constexpr std::string_view kNarrowAdvice = "Use Python or C++, or add a Cast to the model.";

/// NumPy's name for the type, without the byte order.
std::string type_code(DType dtype) {
  constexpr std::string_view kKinds = "biuf";  // In the order of DTypeKind.
  return fmt::format("{}{}",
                     dtype == DType::bf16 ? 'V' : kKinds[static_cast<size_t>(info(dtype).kind)],
                     size_of(dtype));
}

/// The header is a Python dict. This is the text after `key`, between `open` and `close`.
std::string_view field(std::string_view header, std::string_view key, char open,
                       std::string_view close) {
  const size_t at = header.find(fmt::format("'{}'", key));
  const size_t begin = at == std::string_view::npos ? at : header.find(open, at + key.size() + 2);
  const size_t end =
      begin == std::string_view::npos ? begin : header.find_first_of(close, begin + 1);
  if (end == std::string_view::npos) fail("Its header has no {}.", key);
  return header.substr(begin + 1, end - begin - 1);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  std::vector<int64_t> shape;
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto [end, error] =
        std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) fail("Its header has the shape {}.", quote(text));
    at = end - text.data();
  }
  return shape;
}

Tensor parse_npy(std::string_view bytes) {
  if (bytes.starts_with("PK")) fail("It is an .npz archive. Save each input with numpy.save.");
  if (!bytes.starts_with(kMagic) || bytes.size() < kLengthOffset + 4)
    fail("It is not an .npy file.");
  const size_t length_size = bytes[kMagic.size()] == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, bytes.data() + kLengthOffset, length_size);
  bytes.remove_prefix(kLengthOffset + length_size);
  if (length > bytes.size()) fail("It is cut short.");
  const std::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(length);

  const std::string_view descr = field(header, "descr", '\'', "'");
  if (descr.ends_with("V1") || descr.ends_with("f1")) {
    fail(
        "Its elements have the type {}, which may be any of the 8-bit floats or narrower types. {}",
        quote(descr), kNarrowAdvice);
  }
  const auto type = std::ranges::find_if(all_dtypes(), [&](const DTypeInfo& entry) {
    return !descr.empty() && !is_narrow(entry.dtype) && descr.substr(1) == type_code(entry.dtype);
  });
  if (type == all_dtypes().end())
    fail("Its elements have the type {}, which is not a plain number.", quote(descr));
  const Tensor stored =
      Tensor::borrow(type->dtype, parse_shape(field(header, "shape", '(', ")")), bytes.data());
  if (stored.byte_count() != bytes.size())
    fail("Its shape needs {} bytes of data, but it has {}.", stored.byte_count(), bytes.size());

  std::vector<int64_t> strides = dense_strides(stored.shape());
  if (field(header, "fortran_order", ':', ",}").find("True") != std::string_view::npos) {
    strides = dense_strides(std::vector(stored.shape().rbegin(), stored.shape().rend()));
    std::ranges::reverse(strides);
  }
  Tensor tensor(type->dtype, stored.shape());
  copy_strided(stored.data(), strides, tensor);
  for (int64_t at = 0; descr[0] == '>' && at < tensor.byte_count(); at += type->size) {
    std::reverse(tensor.data() + at, tensor.data() + at + type->size);
  }
  return tensor;
}

std::string npy_header(const Tensor& tensor) {
  std::string dict = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 type_code(tensor.dtype()), fmt::join(tensor.shape(), ", "),
                                 tensor.shape().size() == 1 ? "," : "");
  constexpr int64_t kPrefix = kLengthOffset + 2;
  dict.resize(round_up(kPrefix + std::ssize(dict) + 1, kAlignment) - kPrefix, ' ');
  dict.back() = '\n';
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(dict.size() % 256) +
         static_cast<char>(dict.size() / 256) + dict;
}

zip_buffer_fragment_t fragment(std::string_view bytes) {
  return {reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())), bytes.size()};
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  try {
    return parse_npy(file.bytes);
  } catch (const Error& error) {
    fail("Cannot read {}. {}", quote(path.string()), error.what());
  }
}

std::map<std::string, Tensor> read_npz(const std::filesystem::path& path) {
  map_file(path);  // For its message about a file that cannot be opened.
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (archive == nullptr)
    fail("{} is not an .npz archive. Save a feed with numpy.savez.", quote(path.string()));
  std::map<std::string, Tensor> tensors;
  for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t entry;
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive.get(), i, 0), zip_fclose);
    if (file == nullptr || zip_stat_index(archive.get(), i, 0, &entry) != 0)
      fail("Cannot read {}: {}.", quote(path.string()), zip_strerror(archive.get()));
    try {
      const std::shared_ptr<void> bytes = allocate(static_cast<int64_t>(entry.size));
      // Reading on to the end is what checks the checksum.
      char more = 0;
      if (zip_fread(file.get(), bytes.get(), entry.size) != entry.size ||
          zip_fread(file.get(), &more, 1) != 0)
        fail("It is damaged.");
      std::string_view name = entry.name;
      if (name.ends_with(".npy")) name.remove_suffix(4);
      tensors.emplace(name, parse_npy({static_cast<const char*>(bytes.get()), entry.size}));
    } catch (const Error& error) {
      fail("Cannot read {} in {}. {}", quote(entry.name), quote(path.string()), error.what());
    }
  }
  return tensors;
}

void write_npz(const std::filesystem::path& path, std::span<const TensorInfo> names,
               std::span<const Tensor> tensors) {
  for (const TensorInfo& output : names) {
    if (is_narrow(output.dtype)) {
      fail("Output {} has type {}, which an .npy file cannot hold. {}", quote(output.name),
           name(output.dtype), kNarrowAdvice);
    }
  }
  // libzip writes a temporary file and renames it.
  const std::filesystem::path target = resolve_for_writing(path);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open(target.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  const auto expect = [&](bool holds) {
    if (!holds)
      fail("Cannot write {}: {}.", quote(path.string()),
           archive ? zip_strerror(archive.get()) : "it cannot be opened");
  };
  expect(archive != nullptr);
  std::deque<std::string> headers;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::vector parts{fragment(headers.emplace_back(npy_header(tensors[i]))),
                            fragment(bytes_of(tensors[i]))};
    zip_source_t* source = zip_source_buffer_fragment(archive.get(), parts.data(), parts.size(), 0);
    expect(source != nullptr);
    const zip_int64_t index = zip_file_add(archive.get(), (names[i].name + ".npy").c_str(), source,
                                           ZIP_FL_OVERWRITE | ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    expect(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  expect(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
}

}  // namespace anyshape::cli
