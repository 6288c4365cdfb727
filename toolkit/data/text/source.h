// What a user can say about files of text, and the rows that are read from them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace heed::text {

using Strings = std::vector<std::string>;

enum class Format : std::uint8_t { Lines, Table, JsonLines, Conll };
inline constexpr std::array kFormatNames{"lines", "table", "jsonl", "conll"};

// What is left unsaid follows from the files' names and rows.
struct Source {
  Strings paths;    // One for each field, or one with columns.
  Strings columns;  // Numbers from 1, or names.
  char delimiter = 0;
  std::optional<Format> format;
  std::string encoding;
  std::optional<bool> header;
  std::optional<bool> quotes;  // Whether TSV is quoted as CSV is.
  std::optional<bool> decimal_comma;
  std::int64_t window = 0;  // If not 0, the text runs on, and is cut into so many tokens.
  Strings titles;  // Of the columns that training read. Without `columns`, a file that has them all
                   // is read by them.
  bool format_1 = false;  // Read it as runs of that format did: first columns, and no questions.
};

// One of a model's inputs.
struct Input {
  enum class Kind : std::uint8_t { Text, Label, Tags, Numbers };
  std::string name;
  Kind kind = Kind::Text;
  bool target = false;
};

struct Row {
  std::int64_t line = 0;  // Where it starts.
  Strings fields;         // As the file has them.
};

// Returns whether to go on.
using VisitRow = std::function<bool(Row)>;

// How many rows show what a file is like.
inline constexpr int kSampledRows = 200;

}  // namespace heed::text
