// Escapes and measures text by ICU's character properties.
#include "toolkit/inspect/show/labels.h"

#include <fmt/core.h>
#include <unicode/uchar.h>

#include "toolkit/data/text/unicode.h"

namespace heed::show {
namespace {

UChar32 code_of(std::string_view character) {
  return static_cast<UChar32>(text::take_character(character));
}

int cells(UChar32 code) {
  const int jamo = u_getIntPropertyValue(code, UCHAR_HANGUL_SYLLABLE_TYPE);
  if ((U_GET_GC_MASK(code) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0 ||
      jamo == U_HST_VOWEL_JAMO || jamo == U_HST_TRAILING_JAMO)
    return 0;
  const int width = u_getIntPropertyValue(code, UCHAR_EAST_ASIAN_WIDTH);
  return width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string valid = text::repair(text);
  std::string out;
  for (const std::string_view character : text::characters(valid)) {
    const UChar32 code = code_of(character);
    const bool unsafe = u_charType(code) == U_CONTROL_CHAR ||
                        u_hasBinaryProperty(code, UCHAR_BIDI_CONTROL) ||
                        u_hasBinaryProperty(code, UCHAR_NONCHARACTER_CODE_POINT);
    out += code == '\t' ? " " : unsafe ? fmt::format("\\u{:04x}", code) : std::string(character);
  }
  return out;
}

std::string printable_lines(std::string_view text) {
  std::string out;
  for (std::size_t gap = 0; gap != text.npos; text.remove_prefix(gap + 1)) {
    gap = text.find_first_of("\n\t");
    out += printable(text.substr(0, gap));
    if (gap != text.npos) out += text[gap];
  }
  return out;
}

std::string escape_xml(std::string_view text) {
  std::string out;
  for (const char c : printable(text))
    out += std::string_view("<>&\"'").find(c) != std::string_view::npos
               ? fmt::format("&#{};", int{c})
               : std::string(1, c);
  return out;
}

std::vector<std::string> glyphs(std::string_view text) {
  std::vector<std::string> out;
  for (const std::string_view character : text::characters(text)) {
    if (out.empty() || cells(code_of(character)) > 0) out.emplace_back();
    out.back() += character;
  }
  return out;
}

int display_width(std::string_view text) {
  int width = 0;
  for (const std::string_view character : text::characters(text))
    width += cells(code_of(character));
  return width;
}

}  // namespace heed::show
