// Reads lines through zlib, which passes plain files through unchanged.
#include "runtime/text/lines.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "ir/error.h"
#include "runtime/text/unicode.h"

namespace heed::text {

LineReader::LineReader(const std::string& path)
    : name_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) throw UserError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
}

LineReader::LineReader(int descriptor, std::string name, Warn warn)
    : name_(std::move(name)), descriptor_(descriptor), warn_(std::move(warn)) {}

std::string LineReader::where() const { return fmt::format("{}:{}", name_, number_); }

bool LineReader::has_line() {
  end_ = std::min(buffer_.find('\n', end_), buffer_.size());
  if (end_ - begin_ > kMaxLineBytes) {
    if (!warn_) {
      throw UserError(fmt::format("{}:{}: the line is longer than the limit of {} MiB", name_,
                                  number_ + 1, kMaxLineBytes >> 20));
    }
    buffer_.erase(begin_ + kMaxLineBytes, end_ - begin_ - kMaxLineBytes);
    end_ = begin_ + kMaxLineBytes;
  }
  return end_ < buffer_.size() || exhausted_;
}

void LineReader::fill() {
  buffer_.erase(0, begin_);
  end_ -= std::exchange(begin_, 0);
  std::array<char, 1 << 16> block;
  const std::int64_t count = file_ ? gzread(file_.get(), block.data(), block.size())
                                   : read(descriptor_, block.data(), block.size());
  int status = count < 0 ? Z_ERRNO : Z_OK;
  if (file_) gzerror(file_.get(), &status);
  if (status != Z_OK) {
    throw UserError(fmt::format(
        "cannot read {}: {}", name_,
        status == Z_ERRNO ? std::strerror(errno) : "its gzip data is truncated or damaged"));
  }
  buffer_.append(block.data(), count);
  exhausted_ = count == 0;
}

bool LineReader::ready() {
  pollfd input{descriptor_, POLLIN, 0};
  while (!has_line()) {
    if (!file_ && poll(&input, 1, 0) <= 0) return false;
    fill();
  }
  return true;
}

std::optional<std::string> LineReader::next() {
  while (!has_line()) fill();
  if (begin_ == buffer_.size()) return std::nullopt;
  std::string_view line = std::string_view(buffer_).substr(begin_, end_ - begin_);
  begin_ = end_ = std::min(end_ + 1, buffer_.size());
  ++number_;

  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (warn_ && line.find('\r') != line.npos) warn_(where() + ": a lone CR is read as a space");
  // NUL is valid UTF-8, but only UTF-16 and binary files hold it.
  if (is_utf8(line) && line.find('\0') == line.npos) return to_nfc(line);
  const std::string message =
      where() + (is_utf8(line)
                     ? ": a NUL byte, as in UTF-16 or a binary file, is not valid UTF-8 text"
                     : ": this is not valid UTF-8 text");
  if (!warn_) throw UserError(message + "; save the file as UTF-8, or convert it with iconv");
  warn_(message);
  return to_nfc(repair(line));
}

}  // namespace heed::text
