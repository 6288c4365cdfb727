// Reading whole files, replacing them atomically, and locking a folder.
#include "toolkit/data/io/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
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

constexpr const char* kLockFile = ".heed-lock";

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

// A rename is durable only once its folder is synced.
bool sync_folder_of(const Path& path) {
  const File folder(std::fopen(std::filesystem::absolute(path).parent_path().c_str(), "re"));
  return folder && (fsync(fileno(folder.get())) == 0 || errno == EINVAL);
}

bool is_descriptor(const Path& path) {
  std::error_code ignored;
  return equivalent(path.parent_path(), "/proc/self/fd", ignored) && is_symlink(path, ignored);
}

// Opening /dev/stdout afresh would empty a file that it is redirected to, and lose its place there.
File open_to_write(const Path& path) {
  if (!is_descriptor(path)) return File(std::fopen(path.c_str(), "wbe"));
  std::fflush(stdout);
  return File(fdopen(fcntl(std::stoi(path.filename()), F_DUPFD_CLOEXEC, 0), "wb"));
}

}  // namespace

std::string read_file(const Path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) refuse("read", path, errno);
  std::string text;
  if (std::filesystem::is_regular_file(path)) text.reserve(std::filesystem::file_size(path));
  std::array<char, 1 << 16> block{};
  while (std::feof(file.get()) == 0) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) refuse("read", path, errno);
  }
  return text;
}

Path follow_links(Path path) {
  constexpr int kMostLinks = 40;  // Linux's own limit.
  std::error_code ignored;
  for (int links = 0; is_symlink(path, ignored) && !is_descriptor(path); ++links) {
    if (links == kMostLinks) refuse("write", path, ELOOP);
    path = path.parent_path() / read_symlink(path);
  }
  return path;
}

void write_file(const Path& path, std::span<const std::string_view> pieces, Links links) {
  const Path target = links == Links::Replace ? path : follow_links(path);
  struct stat old{};
  const bool exists = stat(target.c_str(), &old) == 0;
  const bool in_place =
      links == Links::WriteThrough && exists && (!S_ISREG(old.st_mode) || is_descriptor(target));
  const Path partial = in_place ? target : Path(target.string() + ".heed-partial");
  const File file = open_to_write(partial);
  if (!file && errno != ENOSPC && errno != EDQUOT) refuse("write", path, errno);
  if (file && exists && !in_place) fchmod(fileno(file.get()), old.st_mode & ACCESSPERMS);
  if (file && write_all(file.get(), pieces) &&
      (in_place || (fsync(fileno(file.get())) == 0 &&
                    std::rename(partial.c_str(), target.c_str()) == 0 && sync_folder_of(target)))) {
    return;
  }
  const int error = errno;
  if (!in_place) unlink(partial.c_str());
  throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
}

void write_file(const Path& path, std::string_view text, Links links) {
  write_file(path, std::span(&text, 1), links);
}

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
  // NFS shares the lock of a regular file among its clients, but not the lock of a folder.
  const Path path = folder_ / kLockFile;
  for (struct stat locked{}; locked.st_nlink == 0;) {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    if (descriptor_ < 0) refuse("write in", folder_, errno);
    // Its last holder may have removed the file since it was opened, and then the loop goes on.
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor_, &locked) == 0) continue;
    const int cause = errno;
    close(descriptor_);
    if (cause != EWOULDBLOCK) refuse("lock", folder_, cause);
    throw UserError(fmt::format("{} is in use by another run", folder_.string()));
  }
}

FolderLock::~FolderLock() {
  unlink((folder_ / kLockFile).c_str());
  close(descriptor_);
  if (created_) rmdir(folder_.c_str());
}

}  // namespace heed::io
