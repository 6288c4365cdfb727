// Cuts running text into passages.
#include "toolkit/data/text/passages.h"

#include <fmt/core.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <utility>

#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

// `text` is longer than `bytes`.
std::size_t passage_end(std::string_view text, std::size_t bytes) {
  for (const char gap : {'\n', ' '}) {
    const std::size_t at = text.substr(0, bytes).rfind(gap);
    if (at != text.npos && at >= bytes / 2) return at + 1;
  }
  while (bytes > 1 && U8_IS_TRAIL(text[bytes])) --bytes;
  return bytes;
}

}  // namespace

void read_passages(const File& file, const std::string& encoding, std::size_t bytes,
                   const VisitRow& visit) {
  const ReadText read = decode(file.open(), encoding);
  std::string buffer;
  std::int64_t line = 1;
  for (bool more = true; more;) {
    more = read(buffer);
    buffer = replace_all(replace_all(std::move(buffer), "\r\n", "\n"), kByteOrderMark, "");
    std::string_view rest = buffer;
    while (rest.size() > (more ? bytes : 0)) {
      const auto passage = rest.substr(0, rest.size() > bytes ? passage_end(rest, bytes) : bytes);
      require_text(passage, [&] { return fmt::format("{}, from line {}", file.path(), line); });
      if (!visit({line, {std::string(passage)}})) return;
      line += std::ranges::count(passage, '\n');
      rest.remove_prefix(passage.size());
    }
    buffer.erase(0, buffer.size() - rest.size());
  }
}

}  // namespace heed::text
