// Chooses the columns of a table that hold a model's inputs, and finds its header.
#pragma once

#include <span>

#include "toolkit/data/text/source.h"

namespace heed::text {

// What the user might not expect.
struct Notice {
  std::string text;
  bool warning = false;  // A column is left unused, and not by --columns.
};

struct Columns {
  std::vector<std::size_t> chosen;  // From 0. None if the table has no rows.
  Strings titles;                   // Of the inputs' columns, if they all have one.
  std::int64_t header_line = 0;     // No example starts on it, or above it.
  std::size_t width = 0;            // Of the first row that has all the chosen columns.
  std::vector<Notice> notes;
};

// `sample` is the first rows that are not blank. `titles` are the names that the format gives its
// columns, if it does. Throws UserError if the columns are not there, or the table is ambiguous.
Columns choose_columns(const Source& source, std::span<const Input> inputs,
                       std::span<const Row> sample, Strings titles);

}  // namespace heed::text
