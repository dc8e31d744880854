#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace anyshape {

/// A whole file, mapped read-only.
struct MappedFile {
  std::string_view bytes;
  std::shared_ptr<void> owner;
};

MappedFile map_file(const std::filesystem::path& path);

/// The file to rename a new one onto. A link stays, and the file that it names is replaced. Throws
/// Error for a folder or a device.
std::filesystem::path resolve_for_writing(const std::filesystem::path& path);

/// Writes a file that replaces `path` whole on commit(), or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace anyshape
