// Unpacks through libarchive; but gzip through zlib, since libarchive does not check its CRC.
#include "toolkit/data/text/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <cstring>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ir/error.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

namespace fs = std::filesystem;
using Block = std::array<char, 1 << 16>;

constexpr std::array kCompressed{".gz", ".xz", ".bz2", ".zst"};

[[noreturn]] void refuse(const std::string& path, std::string_view cause) {
  throw UserError(fmt::format("cannot read {}: {}", path, cause));
}

ReadBytes read_plain(const std::string& path) {
  const std::shared_ptr<const int> descriptor(new int(open(path.c_str(), O_RDONLY | O_CLOEXEC)),
                                              [](const int* held) {
                                                if (*held >= 0) close(*held);
                                                delete held;
                                              });
  if (*descriptor < 0) refuse(path, std::strerror(errno));
  return [descriptor, read = read_descriptor(*descriptor, path)](std::span<char> buffer) {
    return read(buffer);
  };
}

bool is_gzip(const std::string& path) {
  std::array<char, 2> magic{};
  return read_plain(path)(magic) == 2 && magic == std::array{'\x1f', '\x8b'};
}

// Reads any number of members, and allows nothing after them.
class Gunzip {
 public:
  explicit Gunzip(const std::string& path) : path_(path), source_(read_plain(path)) {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  }
  ~Gunzip() { inflateEnd(&stream_); }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;

  std::size_t read(std::span<char> buffer) {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = buffer.size();
    while (stream_.avail_out == buffer.size()) {
      if (stream_.avail_in == 0) {
        stream_.next_in = reinterpret_cast<Bytef*>(block_.data());
        stream_.avail_in = source_(block_);
      }
      if (stream_.avail_in == 0 && stream_.total_in == 0) return 0;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_STREAM_END) {
        inflateReset(&stream_);
        after_member_ = true;
      } else if (status != Z_OK) {
        refuse(path_, after_member_ && stream_.total_out == 0
                          ? "other bytes follow its gzip data"
                          : "its gzip data is truncated or damaged");
      }
    }
    return buffer.size() - stream_.avail_out;
  }

 private:
  std::string path_;
  ReadBytes source_;
  Block block_;
  z_stream stream_{};
  bool after_member_ = false;
};

// A file that is merely compressed, or not even that, reads as an archive of one nameless entry.
class Archive {
 public:
  explicit Archive(const std::string& path) : path_(path) {
    for (const auto support : {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                               archive_read_support_filter_zstd, archive_read_support_format_zip,
                               archive_read_support_format_tar, archive_read_support_format_empty,
                               archive_read_support_format_raw}) {
      support(handle());
    }
    if (is_gzip(path)) gunzip_.emplace(path);
    check(gunzip_ ? archive_read_open(handle(), this, nullptr, pull, nullptr)
                  : archive_read_open_filename(handle(), path.c_str(), block_.size()));
  }

  // Moves to the next file, and gives its name.
  std::optional<std::string> next() {
    // libarchive gives names in the thread's locale, and a program starts in one of ASCII alone.
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    for (archive_entry* entry = nullptr;;) {
      const locale_t own = uselocale(utf8);
      const int status = archive_read_next_header(handle(), &entry);
      const char* name = status == ARCHIVE_OK ? archive_entry_pathname(entry) : nullptr;
      uselocale(own);
      if (status == ARCHIVE_EOF) return {};
      check(status);
      if (name != nullptr && archive_entry_filetype(entry) == AE_IFREG)
        return fs::path(name).lexically_normal();
    }
  }

  std::size_t read(std::span<char> buffer) {
    const la_ssize_t count = archive_read_data(handle(), buffer.data(), buffer.size());
    check(count);
    if (count == 0 && !has_names() && !gunzip_ &&
        archive_filter_bytes(handle(), -1) < fs::file_size(path_))
      refuse(path_, "other bytes follow its compressed data");
    return count;
  }

  // gzip's checksum comes after the end of a tar.
  void finish() {
    while (gunzip_ && gunzip_->read(block_) > 0) continue;
  }

  // These two hold once `next` has been called.
  bool has_names() const {
    const int format = archive_format(handle());
    return format != ARCHIVE_FORMAT_RAW && format != ARCHIVE_FORMAT_EMPTY;
  }
  bool is_plain() const { return !has_names() && !gunzip_ && archive_filter_count(handle()) == 1; }

 private:
  archive* handle() const { return handle_.get(); }

  static la_ssize_t pull(archive*, void* context, const void** bytes) {
    auto& self = *static_cast<Archive*>(context);
    *bytes = self.block_.data();
    try {
      if (!self.thrown_) return static_cast<la_ssize_t>(self.gunzip_->read(self.block_));
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    return ARCHIVE_FATAL;
  }

  void check(la_ssize_t status) const {
    if (thrown_) std::rethrow_exception(thrown_);
    if (status >= 0) return;
    const char* cause = archive_error_string(handle());
    refuse(path_,
           fmt::format("it cannot be unpacked ({})", cause != nullptr ? cause : "truncated"));
  }

  std::string path_;
  std::optional<Gunzip> gunzip_;
  Block block_;
  std::exception_ptr thrown_;
  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
};

// macOS adds such files to the archives that it makes.
bool is_clutter(const fs::path& name) {
  return name.filename() == ".DS_Store" || name.filename().string().starts_with("._");
}

std::string choose_member(const std::string& archive, std::vector<std::string> names,
                          const std::string& wanted) {
  constexpr std::size_t kMostListed = 20;
  if (std::ranges::count(names, wanted) != 0) return wanted;
  std::erase_if(names, is_clutter);
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  if (wanted.empty() && names.size() == 1) return names[0];
  if (names.empty()) refuse(archive, "the archive holds no file");
  if (std::ranges::count(names, "xl/workbook.xml") != 0)
    refuse(archive, "it is an Excel workbook; save the sheet as CSV");
  throw UserError(
      fmt::format("{} holds {}{}; name one, as in {}/{}", archive,
                  fmt::join(std::span(names).first(std::min(names.size(), kMostListed)), ", "),
                  names.size() > kMostListed ? " and more" : "", archive, names[0]));
}

}  // namespace

ReadBytes read_descriptor(int descriptor, const std::string& name) {
  return [=](std::span<char> buffer) -> std::size_t {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
    if (count < 0) refuse(name, std::strerror(errno));
    return count;
  };
}

File::File(std::string path) : path_(std::move(path)), on_disk_(path_) {
  std::error_code ignored;
  fs::path outer = path_;
  while (!fs::exists(outer, ignored) && outer.has_relative_path()) outer = outer.parent_path();
  if (!fs::is_regular_file(outer, ignored)) return;

  Archive archive(outer);
  std::optional<std::string> name = archive.next();
  if (!archive.has_names()) {
    packed_ = !archive.is_plain();
    return;
  }
  std::vector<std::string> names;
  for (; name; name = archive.next()) names.push_back(*name);
  archive.finish();
  member_ =
      choose_member(outer, names, outer == path_ ? "" : fs::path(path_).lexically_relative(outer));
  copies_ = std::ranges::count(names, member_);
  if (std::ranges::count(kCompressed, fs::path(member_).extension()) != 0)
    refuse(path_, "a compressed file within an archive must be extracted first");
  on_disk_ = outer;
  packed_ = true;
}

std::string File::extension() const {
  fs::path name = fold_case(member_.empty() ? path_ : member_);
  for (const char* suffix : kCompressed) {
    if (name.extension() == suffix) name = name.stem();
  }
  return name.extension();
}

ReadBytes File::open() const {
  if (!packed_) return read_plain(on_disk_);
  const auto archive = std::make_shared<Archive>(on_disk_);
  std::optional<std::string> name = archive->next();
  for (std::int64_t left = copies_; name && left > 0;) {
    if (name == member_) --left;
    if (left > 0) name = archive->next();
  }
  if (!name) return [](std::span<char>) { return std::size_t{0}; };
  return std::bind_front(&Archive::read, archive);
}

}  // namespace heed::text
