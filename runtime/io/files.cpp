// Reading whole files, replacing them atomically, and locking a folder.
#include "runtime/io/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>
#include <utility>

#include "ir/error.h"

namespace heed::io {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void refuse(std::string_view verb, const Path& path, int error) {
  throw UserError(fmt::format("cannot {} {}: {}", verb, path.string(), std::strerror(error)));
}

bool write_all(std::FILE* file, std::span<const std::string_view> pieces) {
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), piece.size(), 1, file) != 1) return false;
  }
  return std::fflush(file) == 0;
}

// Faulting small pages in would take longer than reading a model's weights does.
void reserve(std::string& text, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  text.reserve(bytes);
  void* start = text.data();
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes, MADV_HUGEPAGE);
}

// A rename is durable only once its folder is synced.
bool sync_folder_of(const Path& path) {
  const File folder(std::fopen(std::filesystem::absolute(path).parent_path().c_str(), "re"));
  return folder && (fsync(fileno(folder.get())) == 0 || errno == EINVAL);
}

}  // namespace

std::string read_file(const Path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) refuse("read", path, errno);
  std::string text;
  if (std::filesystem::is_regular_file(path)) reserve(text, std::filesystem::file_size(path));
  std::array<char, 1 << 16> block{};
  while (std::feof(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) refuse("read", path, errno);
  }
  return text;
}

void write_file(const Path& path, std::span<const std::string_view> pieces) {
  // Renaming over a device or a pipe would replace it.
  const bool in_place = std::filesystem::exists(path) && !std::filesystem::is_regular_file(path);
  const Path partial = in_place ? path : Path(path.string() + ".heed-partial");
  const File file(std::fopen(partial.c_str(), "wbe"));
  if (!file && errno != ENOSPC && errno != EDQUOT) refuse("write", path, errno);
  if (file && write_all(file.get(), pieces) &&
      (in_place || (fsync(fileno(file.get())) == 0 &&
                    std::rename(partial.c_str(), path.c_str()) == 0 && sync_folder_of(path)))) {
    return;
  }
  const int error = errno;
  if (!in_place) unlink(partial.c_str());
  throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

void write_file(const Path& path, std::string_view text) { write_file(path, std::span(&text, 1)); }

void sync_file(const Path& path) {
  const File file(std::fopen(path.c_str(), "re"));
  if (!file || fsync(fileno(file.get())) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

void move_file(const Path& from, const Path& to) {
  std::filesystem::create_directories(to.parent_path());
  std::filesystem::rename(from, to);
  if (!sync_folder_of(to))
    throw std::system_error(errno, std::generic_category(), "cannot write " + to.string());
}

FolderLock::FolderLock(Path folder) : folder_(std::move(folder)) {
  std::error_code error;
  created_ = std::filesystem::create_directories(folder_, error);
  if (error) refuse("create the folder", folder_, error.value());
  descriptor_ = open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) refuse("open the folder", folder_, errno);
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  const int cause = errno;
  close(descriptor_);
  if (cause != EWOULDBLOCK) refuse("lock", folder_, cause);
  throw UserError(fmt::format("{} is in use by another run", folder_.string()));
}

FolderLock::~FolderLock() {
  if (created_) rmdir(folder_.c_str());
  close(descriptor_);
}

}  // namespace heed::io
