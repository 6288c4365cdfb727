// Reads the lines of a file, plain or gzipped, or of a pipe.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

struct gzFile_s;

namespace heed::text {

inline constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;

using Warn = std::function<void(const std::string& message)>;

// Only LF ends a line. Lines come in NFC, without a byte-order mark or a final CR.
class LineReader {
 public:
  // Reading throws UserError, naming the line, if it is too long or not UTF-8 text.
  explicit LineReader(const std::string& path);
  // Waits for no more than it must, cuts long lines, and repairs invalid bytes with a warning.
  LineReader(int descriptor, std::string name, Warn warn);

  std::optional<std::string> next();
  // Whether `next` would return without waiting for a writer.
  bool ready();

  // Of the latest line, from 1.
  std::int64_t number() const { return number_; }
  const std::string& name() const { return name_; }
  // "file:line"
  std::string where() const;

 private:
  bool has_line();
  void fill();

  std::string name_;
  std::shared_ptr<gzFile_s> file_;
  int descriptor_ = -1;
  Warn warn_;
  std::string buffer_;
  std::size_t begin_ = 0;  // Of the next line.
  std::size_t end_ = 0;    // No LF lies in [begin_, end_).
  bool exhausted_ = false;
  std::int64_t number_ = 0;
};

}  // namespace heed::text
