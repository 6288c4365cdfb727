// Reads CSV strictly, and tells commas from semicolons.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/text/lines.h"

namespace heed::text {

struct Row {
  std::int64_t line = 0;  // Where it starts.
  std::vector<std::string> fields;
};

// Visits rows until `visit` returns false. Throws UserError for a stray or unclosed quote.
void read_csv(LineReader& lines, char delimiter, const std::function<bool(Row)>& visit);

// The one that cuts the first rows into equal numbers of fields. Throws UserError if both do.
char csv_delimiter(const std::string& path);

}  // namespace heed::text
