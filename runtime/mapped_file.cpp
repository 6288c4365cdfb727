#include "runtime/mapped_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cstring>
#include <memory>
#include "ir/error.h"

namespace heed::runtime {
namespace {

std::int64_t modified(const struct stat& status) {
  return status.st_mtim.tv_sec % 1'000'000'000 * 1'000'000'000 + status.st_mtim.tv_nsec;
}

}  // namespace

MappedFile::MappedFile(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status{};
  void* pages = MAP_FAILED;
  if (descriptor_ >= 0 && fstat(descriptor_, &status) == 0)
    pages = status.st_size == 0
                ? nullptr
                : mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (pages == MAP_FAILED) {
    const int cause = errno;
    if (descriptor_ >= 0) close(descriptor_);
    throw UserError(fmt::format("cannot read {}: {}", path_, std::strerror(cause)));
  }
  bytes_ = {static_cast<const char*>(pages), static_cast<std::size_t>(status.st_size)};
  modified_ = modified(status);
}

MappedFile::~MappedFile() {
  if (descriptor_ < 0) return;
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  close(descriptor_);
}

void MappedFile::release_pages() const {
  // Only whole pages, since a program's other data may share the first and the last.
  const std::size_t page = sysconf(_SC_PAGESIZE);
  void* start = const_cast<char*>(bytes_.data());
  std::size_t size = bytes_.size();
  if (std::align(page, page, start, size) != nullptr)
    madvise(start, size / page * page, MADV_DONTNEED);
}

void MappedFile::require_unchanged() const {
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) return;
  if (status.st_size == bytes_.size() && modified(status) == modified_) return;
  throw UserError(fmt::format(
      "{} was overwritten or touched while its weights were in use; load the model again", path_));
}

}  // namespace heed::runtime
