#include "frontend/torch/archive.h"

#include <zip.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/strided.h"
#include "base/text.h"

namespace anyshape::torch {
namespace {

/// The files below the archive's one top folder, whatever its name.
class Archive {
 public:
  explicit Archive(const std::filesystem::path& path)
      : zip_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    const char* first = zip_ != nullptr ? zip_get_name(zip_.get(), 0, ZIP_FL_ENC_RAW) : nullptr;
    if (first == nullptr) fail("It is cut short, or is not a .pt2 archive.");
    root_ = std::string(first).substr(0, std::string_view(first).find('/') + 1);
  }

  bool has(const std::string& name) const { return locate(name) >= 0; }

  /// Tied weights share one file, which is read once.
  const Tensor& read(const std::string& name) {
    if (files_.contains(name)) return files_[name];
    zip_stat_t status;
    if (zip_stat_index(zip_.get(), locate(name), 0, &status) != 0)
      fail("It lacks {}.", quote(name));
    const Tensor bytes(DType::u8, {static_cast<int64_t>(status.size)});
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(zip_.get(), status.index, 0), zip_fclose);
    // Reading past the end is what makes libzip compare the checksum.
    char extra = 0;
    if (file == nullptr || zip_fread(file.get(), bytes.data(), status.size) != bytes.byte_count() ||
        zip_fread(file.get(), &extra, 1) != 0) {
      fail("Its file {} is damaged.", quote(name));
    }
    return files_[name] = bytes;
  }

 private:
  zip_int64_t locate(const std::string& name) const {
    return zip_name_locate(zip_.get(), (root_ + name).c_str(), ZIP_FL_ENC_RAW);
  }

  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_;
  std::string root_;
  std::map<std::string, Tensor> files_;
};

std::vector<int64_t> fixed_sizes(const std::vector<RecordedSize>& recorded) {
  std::vector<int64_t> sizes;
  for (const RecordedSize& size : recorded) {
    if (size.fixed.value_or(-1) < 0) fail("Its sizes and strides are not all plain numbers.");
    sizes.push_back(size.fixed.value());
  }
  return sizes;
}

Tensor read_weight(const Tensor& storage, const Recorded& recorded) {
  if (!recorded.unsupported.empty()) fail("It is {}.", recorded.unsupported);
  const std::vector<int64_t> shape = fixed_sizes(recorded.sizes);
  const std::vector<int64_t> strides = fixed_sizes(recorded.strides);
  const int64_t offset = fixed_sizes({recorded.offset})[0];
  const int64_t size = size_of(recorded.dtype);
  if (Tensor(recorded.dtype, shape, nullptr).element_count() == 0) return {recorded.dtype, shape};
  sym::Wide last = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    last += sym::Wide{shape[axis] - 1} * strides[axis];
  if (last >= storage.byte_count() / size) fail("Its file is too short for it.");

  std::byte* first = storage.data() + offset * size;
  if (strides == dense_strides(shape)) return {recorded.dtype, shape, {first, [storage](void*) {}}};
  Tensor dense(recorded.dtype, shape);
  copy_strided(first, strides, dense);
  return dense;
}

void read_weights(Archive& archive, const std::string& kind, Weights& weights) {
  const std::string folder = "data/" + kind + "/";
  for (const auto& [name, payload] :
       parse_payloads(bytes_of(archive.read(folder + "model_" + kind + "_config.json")))) {
    try {
      if (payload.is_pickled)
        fail("It is pickled, as tensor subclasses are, and anyshape unpickles nothing.");
      weights[name] = read_weight(archive.read(folder + payload.file), payload.tensor);
    } catch (const Error& error) {
      fail("Cannot read the weight {}. {}", quote(name), error.what());
    }
  }
}

}  // namespace

std::pair<Program, Weights> read_archive(const std::filesystem::path& path) {
  try {
    Archive archive(path);
    if (archive.has("data.pkl")) {
      fail(
          "It is a checkpoint from torch.save or TorchScript, not an exported program. Use "
          "torch.export.export and torch.export.save.");
    }
    if (!archive.has("models/model.json") ||
        !archive.has("data/weights/model_weights_config.json")) {
      fail("It holds no program as torch.export.save writes it in PyTorch 2.11 and later.");
    }
    if (archive.has("byteorder") && bytes_of(archive.read("byteorder")) != "little")
      fail("It was saved on a big-endian machine.");
    Weights weights;
    read_weights(archive, "weights", weights);
    read_weights(archive, "constants", weights);
    return {parse_program(bytes_of(archive.read("models/model.json"))), std::move(weights)};
  } catch (const Error& error) {
    fail("Cannot read {}. {}", quote(path.string()), error.what());
  }
}

}  // namespace anyshape::torch
