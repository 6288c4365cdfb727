// Reads JSON Lines as a table. A key within an object is named by its path, as in `translation.de`.
#pragma once

#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/source.h"

namespace heed::text {

// Between the items of a list within a field.
inline constexpr char kItemSeparator = '\x1f';

// Those of the first rows, in the order in which they come. None if the rows are arrays; but
// without `arrays_are_rows`, an array is taken for a whole JSON document, and refused.
Strings json_keys(LineReader lines, bool arrays_are_rows);

// An object gives a field for each key, and an array one for each item. Throws UserError for a
// line that is neither.
void read_json_lines(LineReader lines, const Strings& keys, const VisitRow& visit);

// A line that is one JSON string, or a list of them. Throws UserError.
std::string parse_json_string(const std::string& line, const LineReader& lines);

}  // namespace heed::text
