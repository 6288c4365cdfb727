// Reads a corpus as records of text fields, from line-aligned files or from one TSV or CSV file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/text/csv.h"

namespace heed::text {

struct Source {
  std::vector<std::string> paths;    // One for each field, or one table.
  std::vector<std::string> columns;  // Numbers from 1, or names in a header; by default the first.
  char delimiter = 0;                // By default a tab, unless the name ends in .csv or .csv.gz.
};

struct Record : Row {
  std::string fault;  // Why it cannot be used, as in "an empty side"; empty if it can.
};

enum class Blanks : std::uint8_t { Skip, Keep };

// Gives the record a fault if one of its fields is empty.
Record checked(Record record);

// Any bytes, as they would be had they been read as a line of a file.
std::string normalised(std::string_view line);

// One line of tab-separated fields, or of one field whatever it holds.
Record parse_record(const std::string& line, std::size_t width);

// Visits each record, with `width` fields whose white space is squeezed. Throws
// UserError if the files cannot be read, or their lines do not pair up.
void for_each_record(const Source& source, std::size_t width,
                     const std::function<void(const Record&)>& visit, Blanks blanks = Blanks::Skip);

}  // namespace heed::text
