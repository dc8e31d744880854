#include "runtime/engine_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "engine_file_generated.h"
#include "ir/text.h"
#include "symbolic/text.h"

namespace anyshape {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "anyshape";
constexpr uint64_t kFormatVersion = 1;

/// Starts the file. The magic and the version keep their places in every format.
struct Preamble {
  std::array<char, kMagic.size()> magic;
  uint64_t version;
  uint64_t header_size;
  uint64_t header_checksum;
};

uint64_t aligned(uint64_t size) { return round_up(static_cast<int64_t>(size), kAlignment); }

/// The tensors of a file being written. Graphs share their weights, and so do their blobs.
class BlobWriter {
 public:
  size_t add(const Tensor& tensor) {
    const std::string_view bytes = bytes_of(tensor);
    const auto [entry, is_new] = numbers_.try_emplace({bytes.data(), bytes.size()}, table_.size());
    if (is_new) {
      table_.emplace_back(end_, bytes.size(), hash_bytes(bytes));
      contents_.push_back(bytes);
      end_ += aligned(bytes.size());
    }
    return entry->second;
  }

  const std::vector<file::Blob>& table() const { return table_; }
  const std::vector<std::string_view>& contents() const { return contents_; }

 private:
  std::map<std::pair<const void*, size_t>, size_t> numbers_;
  std::vector<file::Blob> table_;
  std::vector<std::string_view> contents_;
  uint64_t end_ = 0;
};

std::string make_header(const Model& model, BlobWriter& blobs) {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<file::Input>> inputs;
  for (const ModelInput& input : model.inputs) {
    std::vector<std::string> dims;
    for (const sym::Int& dim : input.type.shape) dims.push_back(sym::to_string(dim));
    const auto name = builder.CreateString(input.name);
    const auto dtype = builder.CreateString(anyshape::name(input.type.dtype));
    const auto labels = builder.CreateVectorOfStrings(dims);
    const auto& value = input.default_value;
    inputs.push_back(file::CreateInput(
        builder, name, dtype, labels, value ? static_cast<int64_t>(blobs.add(*value)) : -1,
        value ? builder.CreateVector(value->shape()) : 0,
        input.size_label ? builder.CreateString((*input.size_label)->name) : 0, input.is_state));
  }
  std::vector<std::string> graphs;
  for (const Graph& graph : model.graphs) {
    graphs.push_back(to_string(
        graph, {.store_tensor = [&](const Tensor& tensor) { return blobs.add(tensor); }}));
  }
  builder.Finish(file::CreateHeader(
      builder, builder.CreateString(ANYSHAPE_VERSION), builder.CreateVector(inputs),
      builder.CreateVectorOfStrings(model.output_names), builder.CreateVectorOfStrings(graphs),
      builder.CreateVectorOfStructs(blobs.table()), builder.CreateString(model.signature),
      builder.CreateString(model.notes)));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

class Reader {
 public:
  explicit Reader(MappedFile file) : file_(std::move(file)) {
    Preamble preamble{};
    if (!file_.bytes.starts_with(kMagic))
      fail("It is not an engine file. To make one, compile a model and save it.");
    std::memcpy(&preamble, take(0, sizeof(preamble)).data(), sizeof(preamble));
    if (preamble.version != kFormatVersion) {
      fail(
          "It has format version {}, and anyshape {} reads version {}. It is from a newer release, "
          "or damaged.",
          preamble.version, ANYSHAPE_VERSION, kFormatVersion);
    }
    const std::string_view header =
        take_checked(sizeof(preamble), preamble.header_size, preamble.header_checksum);
    expect_intact(header.size() < FLATBUFFERS_MAX_BUFFER_SIZE);
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(header.data()), header.size());
    expect_intact(file::VerifyHeaderBuffer(verifier));
    header_ = file::GetHeader(header.data());

    const uint64_t start = aligned(sizeof(preamble) + header.size());
    uint64_t end = 0;
    for (const file::Blob* blob : *header_->blobs()) {
      expect_intact(blob->offset() == end);
      blobs_.push_back(take_checked(start + end, blob->size(), blob->checksum()));
      end += aligned(blob->size());
    }
    expect_intact(start + end == file_.bytes.size());
  }

  Model read() const {
    Model model;
    for (const file::Input* input : *header_->inputs()) model.inputs.push_back(read_input(*input));
    for (const flatbuffers::String* name : *header_->outputs())
      model.output_names.push_back(name->str());
    for (const flatbuffers::String* text : *header_->graphs()) {
      model.graphs.push_back(parse_graph(
          text->string_view(), [&](size_t number, DType dtype, std::vector<int64_t> shape) {
            return tensor(number, dtype, std::move(shape));
          }));
    }
    model.signature = flatbuffers::GetString(header_->signature());
    model.notes = flatbuffers::GetString(header_->notes());
    verify(model);
    return model;
  }

 private:
  static void expect_intact(bool holds) {
    if (!holds) fail("It is damaged. Copy it again, or compile the model again.");
  }

  std::string_view take(uint64_t offset, uint64_t size) const {
    if (offset > file_.bytes.size() || size > file_.bytes.size() - offset)
      fail("It is cut short. Copy it again, or compile the model again.");
    return file_.bytes.substr(offset, size);
  }

  /// A section, which zeros follow up to the next multiple of kAlignment.
  std::string_view take_checked(uint64_t offset, uint64_t size, uint64_t checksum) const {
    const std::string_view bytes = take(offset, size);
    const std::string_view padding = take(offset + size, aligned(offset + size) - offset - size);
    expect_intact(hash_bytes(bytes) == checksum &&
                  padding.find_first_not_of('\0') == std::string_view::npos);
    return bytes;
  }

  Tensor tensor(size_t number, DType dtype, std::vector<int64_t> shape) const {
    expect_intact(number < blobs_.size());
    Tensor result(dtype, std::move(shape), {file_.owner, const_cast<char*>(blobs_[number].data())});
    expect_intact(result.byte_count() == blobs_[number].size());
    return result;
  }

  ModelInput read_input(const file::Input& input) const {
    const auto dtype =
        std::ranges::find(all_dtypes(), input.dtype()->string_view(), &DTypeInfo::name);
    expect_intact(dtype != all_dtypes().end());
    ModelInput result{input.name()->str(), {dtype->dtype, {}}};
    for (const flatbuffers::String* dim : *input.dims())
      result.type.shape.emplace_back(sym::parse(dim->string_view()));
    if (const auto* dims = input.default_dims())
      result.default_value =
          tensor(input.default_blob(), dtype->dtype, {dims->begin(), dims->end()});
    if (input.size_label() != nullptr) result.size_label = sym::symbol(input.size_label()->str());
    result.is_state = input.is_state();
    return result;
  }

  MappedFile file_;
  const file::Header* header_ = nullptr;
  std::vector<std::string_view> blobs_;
};

}  // namespace

void write_engine_file(const Model& model, const std::filesystem::path& path) {
  BlobWriter blobs;
  const std::string header = make_header(model, blobs);
  Preamble preamble{{}, kFormatVersion, header.size(), hash_bytes(header)};
  std::ranges::copy(kMagic, preamble.magic.begin());

  AtomicFile out(path);
  const auto write_padded = [&](std::string_view bytes) {
    out.write(bytes);
    out.write(std::string(aligned(bytes.size()) - bytes.size(), '\0'));
  };
  write_padded(std::string(reinterpret_cast<const char*>(&preamble), sizeof(preamble)) + header);
  std::ranges::for_each(blobs.contents(), write_padded);
  out.commit();
}

Model read_engine_file(const std::filesystem::path& path) {
  MappedFile file = map_file(path);
  try {
    return Reader(std::move(file)).read();
  } catch (const Error& error) {
    fail("Cannot load {}. {}", quote(path.string()), error.what());
  }
}

bool is_engine_file(const std::filesystem::path& path) {
  return map_file(path).bytes.starts_with(kMagic);
}

}  // namespace anyshape
