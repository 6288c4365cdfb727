// One record's fields, from a line of text.
#include "toolkit/data/text/record.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {

Record checked(Record record, std::size_t width) {
  if (record.fault.empty() && std::ranges::any_of(std::span(record.fields).first(width), is_blank))
    record.fault = kEmptySide;
  return record;
}

Record parse_record(std::string_view line, std::size_t width) {
  if (line.size() > kMaxLineBytes)
    return {{0, Strings(width)}, fmt::format("more than {} MiB", kMaxLineBytes >> 20)};
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  const std::string text = is_utf8(line) ? std::string(line) : repair(line);
  const char separator = text.find('\x1f') == text.npos ? '\t' : '\x1f';
  Record record{{0, width == 1 ? Strings{text} : split(text, separator)}};
  record.fields.resize(width);
  return checked(std::move(record), width);
}

}  // namespace heed::text
