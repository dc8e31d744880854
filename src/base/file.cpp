#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace anyshape {
namespace {

[[noreturn]] void fail_on(std::string_view action, const std::filesystem::path& path, int code) {
  fail("Cannot {} {}: {}.", action, quote(path.string()), std::generic_category().message(code));
}

}  // namespace

MappedFile map_file(const std::filesystem::path& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) fail_on("read", path, error.value());
  if (size == 0) return {};
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_on("read", path, errno);
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int code = errno;
  close(descriptor);
  if (data == MAP_FAILED) fail_on("read", path, code);  // NOLINT(performance-no-int-to-ptr)
  return {{static_cast<const char*>(data), size}, {data, [size](void* p) { munmap(p, size); }}};
}

std::filesystem::path resolve_for_writing(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) fail_on("write", path, error.value());
  const std::filesystem::file_status status = std::filesystem::status(target, error);
  if (exists(status) && !is_regular_file(status)) {
    fail("Cannot write {}: it is not a regular file.", quote(path.string()));
  }
  return target;
}

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(resolve_for_writing(path)) {
  struct stat old {};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  temporary_ = path_.parent_path() / fmt::format(".anyshape-{:08x}.tmp", std::random_device()());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_on("write", path, errno);
  if (replaces) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_on("write", path_, errno);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_on("write", path_, errno);
  }
  temporary_.clear();
}

}  // namespace anyshape
