// One record's fields, from a line of text.
#include <algorithm>
#include <utility>

#include "runtime/text/lines.h"
#include "runtime/text/records.h"
#include "runtime/text/unicode.h"

namespace heed::text {

Record checked(Record record) {
  if (record.fault.empty() && std::ranges::any_of(record.fields, &std::string::empty)) {
    record.fault = "an empty side";
  }
  return record;
}

std::string normalised(std::string_view line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return to_nfc(repair(line.substr(0, kMaxLineBytes)));
}

Record parse_record(const std::string& line, std::size_t width) {
  Record record{{0, width == 1 ? std::vector{line} : split(line, '\t')}};
  record.fields.resize(width);
  for (std::string& field : record.fields) field = squeeze(field);
  return checked(std::move(record));
}

}  // namespace heed::text
