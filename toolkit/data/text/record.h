// One example's text: a field for each of a model's inputs.
#pragma once

#include <string>

#include "toolkit/data/text/source.h"

namespace heed::text {

inline constexpr const char* kEmptySide = "an empty side";

struct Record : Row {
  std::string fault;  // Why it cannot be used, as in "an empty side"; empty if it can.
};

// Gives the record a fault if one of its first `width` fields is blank.
Record checked(Record record, std::size_t width);

// From any bytes, which are repaired if they are not UTF-8. Tabs separate the fields, unless there
// is only one, or the line holds ASCII's unit separator, U+001F, which then does.
Record parse_record(std::string_view line, std::size_t width);

}  // namespace heed::text
