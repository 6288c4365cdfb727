// Cuts decoded text into lines.
#include "toolkit/data/text/lines.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "ir/error.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {

void require_text(std::string_view text, const std::function<std::string()>& where) {
  if (is_text(text)) return;
  throw UserError(
      fmt::format("{}: {} is not valid UTF-8 text; name the file's encoding, as in --encoding {}",
                  where(), is_utf8(text) ? "a NUL byte, as in UTF-16 or a binary file," : "this",
                  is_utf8(text) ? "utf-16le" : "windows-1252"));
}

LineReader::LineReader(const File& file, const std::string& encoding)
    : name_(file.path()), read_(decode(file.open(), encoding)) {}

LineReader::LineReader(int descriptor, const std::string& name, const std::string& encoding)
    : name_(name),
      read_(decode(read_descriptor(descriptor, name), encoding)),
      descriptor_(descriptor) {}

std::string LineReader::where() const { return fmt::format("{}:{}", name_, number_); }

bool LineReader::has_line() {
  end_ = std::min(buffer_.find('\n', end_), buffer_.size());
  if (end_ - begin_ > kMaxLineBytes) {
    if (is_file()) {
      throw UserError(fmt::format(
          "{}:{}: the line is longer than the limit of {} MiB; --window reads running text", name_,
          number_ + 1, kMaxLineBytes >> 20));
    }
    const std::size_t kept = begin_ + kMaxLineBytes + 1;
    buffer_.erase(kept, end_ - kept);
    end_ = kept;
  }
  return end_ < buffer_.size() || exhausted_;
}

void LineReader::fill() {
  buffer_.erase(0, begin_);
  end_ -= std::exchange(begin_, 0);
  exhausted_ = !read_(buffer_);
}

bool LineReader::ready() {
  pollfd input{descriptor_, POLLIN, 0};
  while (!has_line()) {
    if (!is_file() && poll(&input, 1, 0) <= 0) return false;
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

  if (line.size() > kMaxLineBytes) return std::string(line);
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (is_file()) require_text(line, [this] { return where(); });
  return std::string(line);
}

}  // namespace heed::text
