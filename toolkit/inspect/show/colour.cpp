// Tells the words of a listing apart by their first characters and their places.
#include "toolkit/inspect/show/colour.h"

#include <fmt/core.h>

#include <algorithm>

#include "toolkit/data/text/unicode.h"
#include "toolkit/inspect/show/labels.h"

namespace heed::show {
namespace {

std::string coloured(std::string_view line) {
  if (line.starts_with('+') || line.starts_with('-'))
    return paint(line, line[0] == '+' ? "32" : "31");
  if (line.ends_with('{') || line.starts_with("@@")) return paint(line, "1;35");
  std::string out;
  for (bool is_operator = false; !line.empty();) {
    if (line[0] == '#' || line[0] == ';' || line.starts_with(": ")) return out + paint(line, "2");
    const std::string_view word =
        line.substr(0, std::max<std::size_t>(line.find_first_of(" ,"), 1));
    const char* code = word.starts_with("%grad.")   ? "33"
                       : word[0] == '%'             ? "36"
                       : word[0] == '"'             ? "32"
                       : is_operator && word != " " ? "1"
                                                    : nullptr;
    out += code != nullptr ? paint(word, code) : std::string(word);
    if (word != " ") is_operator = word == "=";
    line.remove_prefix(word.size());
  }
  return out;
}

}  // namespace

std::string paint(std::string_view text, std::string_view code, bool colour) {
  return colour ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string(text);
}

std::string for_terminal(std::string_view listing, bool colour) {
  if (listing.ends_with('\n')) listing.remove_suffix(1);
  std::string out;
  for (const std::string& line : text::split(listing, '\n'))
    out += (colour ? coloured(printable(line)) : printable(line)) + "\n";
  return out;
}

}  // namespace heed::show
