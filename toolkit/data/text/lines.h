// Reads the lines of a file or of a pipe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "toolkit/data/text/encoding.h"

namespace heed::text {

inline constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;

// Throws UserError, which starts with `where`, unless this is UTF-8 text.
void require_text(std::string_view text, const std::function<std::string()>& where);

// Only LF ends a line. Lines come in UTF-8, without a byte-order mark or a final CR.
class LineReader {
 public:
  // Reading throws UserError, naming the line, if it is too long or not text.
  LineReader(const File& file, const std::string& encoding);
  // Waits for no more than it must. It leaves faults for its caller to find: invalid bytes stay,
  // and a line that is too long is cut to one byte over the limit.
  LineReader(int descriptor, const std::string& name, const std::string& encoding);

  std::optional<std::string> next();
  // Whether `next` would return without waiting for a writer.
  bool ready();

  // Of the latest line, from 1.
  std::int64_t number() const { return number_; }
  const std::string& name() const { return name_; }
  // "file:line"
  std::string where() const;

 private:
  bool is_file() const { return descriptor_ < 0; }
  bool has_line();
  void fill();

  std::string name_;
  ReadText read_;
  int descriptor_ = -1;
  std::string buffer_;
  std::size_t begin_ = 0;  // Of the next line.
  std::size_t end_ = 0;    // No LF lies in [begin_, end_).
  bool exhausted_ = false;
  std::int64_t number_ = 0;
};

}  // namespace heed::text
