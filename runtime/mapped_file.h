// A file that is read where it lies, a page at a time, so that reading it takes none of the
// process's own memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace heed::runtime {

class MappedFile {
 public:
  // Of a regular file. Throws UserError.
  explicit MappedFile(std::string path);
  // Read-only data of the running program, which the loader has mapped.
  static MappedFile within_program(std::string_view bytes) { return {bytes, Borrowed()}; }
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }
  // Takes the pages that have been read out of the process. They come back if they are read again.
  void release_pages() const;
  // Throws UserError if the file has been written to since it was mapped. To remove it, or to
  // rename another over it, does no harm.
  void require_unchanged() const;

 private:
  struct Borrowed {};
  MappedFile(std::string_view bytes, Borrowed) : bytes_(bytes) {}

  std::string path_;
  int descriptor_ = -1;
  std::string_view bytes_;
  std::int64_t modified_ = 0;  // In nanoseconds.
};

}  // namespace heed::runtime
