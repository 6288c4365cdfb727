// Reads JSON Lines as a table. A key within an object is named by its path, as in `translation.de`.
#pragma once

#include "runtime/text/lines.h"
#include "runtime/text/source.h"

namespace heed::text {

// Those of the first rows, in the order in which they come. None if the rows are arrays.
Strings json_keys(LineReader lines);

// An object gives a field for each key, and an array one for each item. A list within a field
// becomes words. Throws UserError for a line that is neither.
void read_json_lines(LineReader lines, const Strings& keys, const VisitRow& visit);

// A line that is one JSON string. Throws UserError.
std::string parse_json_string(const std::string& line, const LineReader& lines);

}  // namespace heed::text
