// The texts that a spec is made of, and places within them.
#pragma once

#include <compare>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace heed::frontend {

// The bytes [begin, end) of a file.
struct Span {
  int file = -1;
  int begin = 0;
  int end = 0;

  bool known() const { return file >= 0; }
  Span through(Span last) const { return {file, begin, last.end}; }
  auto operator<=>(const Span&) const = default;
};

struct Source {
  std::string path;  // As diagnostics print it.
  std::string text;
  bool library = false;
  std::vector<int> line_starts;
};

class Sources {
 public:
  // Returns the file's number. A byte-order mark is dropped, so that it takes up no column.
  int add(std::string path, std::string_view text, bool library);

  const Source& operator[](int file) const { return files_[file]; }
  int size() const { return static_cast<int>(files_.size()); }

  bool in_library(Span span) const { return span.known() && files_[span.file].library; }
  ir::Location locate(Span span) const;
  Span span_at(ir::Location location) const;
  // The line that the span starts on, without its ending.
  std::string_view line(Span span) const;
  // The span's text in backquotes, or "this" if it is too long to quote.
  std::string quote(Span span) const;

 private:
  std::deque<Source> files_;  // Tokens point into these, so they must not move.
};

}  // namespace heed::frontend
