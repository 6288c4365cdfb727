// Reading whole files, replacing them atomically, and locking a folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace heed::io {

using Path = std::filesystem::path;

// Throws UserError.
std::string read_file(const Path& path);

// What becomes of a path that is a symbolic link. A run replaces its own files, since what they
// link to may be another run's, or a backup.
enum class Links : std::uint8_t { WriteThrough, Replace };

// Writes the pieces beside `path`, syncs them and renames, so that a crash or a full disk leaves
// the old file or the new one. Throws UserError if the path cannot be written, and
// std::system_error if the disk fails. A device or a pipe is written in place.
void write_file(const Path& path, std::span<const std::string_view> pieces,
                Links links = Links::WriteThrough);
void write_file(const Path& path, std::string_view text, Links links = Links::WriteThrough);

// The end of a chain of symbolic links, which need not exist. A link that stands for one of this
// process's open files, such as /proc/self/fd/1, ends the chain.
Path follow_links(Path path);

// For a file that another program wrote, before it is moved. Throws std::system_error.
void sync_file(const Path& path);

// Within one file system: makes the folders that `to` needs, renames, and syncs.
void move_file(const Path& from, const Path& to);

// A folder that is gone when this is.
struct Stage {
  explicit Stage(io::Path where) : path(std::move(where)) { remove_all(path); }
  ~Stage() {
    std::error_code ignored;
    remove_all(path, ignored);
  }
  io::Path path;
};

// Creates a folder if need be, and holds it until this object or the process ends.
class FolderLock {
 public:
  // Throws UserError if another process holds it.
  explicit FolderLock(Path folder);
  // A folder that this made, and that is still empty, is removed.
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  Path folder_;
  bool created_ = false;
  int descriptor_ = -1;
};

}  // namespace heed::io
