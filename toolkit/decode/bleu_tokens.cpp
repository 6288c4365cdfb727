// Cuts text as sacreBLEU's 13a, none, char and zh do.
#include "toolkit/decode/bleu_tokens.h"

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <utility>

#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_stop(char c) { return c == '.' || c == ','; }

// The characters that sacreBLEU's zh sets apart, which take in the symbols from U+2001 on.
bool stands_alone_in_chinese(char32_t c) {
  constexpr std::array<std::pair<char32_t, char32_t>, 13> kRanges{{
      {0x2001, 0x2a6d},
      {0x2e80, 0x2fdf},
      {0x2ff0, 0x303f},
      {0x3100, 0x312f},
      {0x31a0, 0x31ef},
      {0x3200, 0x4db5},
      {0x4e00, 0x9fbb},
      {0xf900, 0xfa2d},
      {0xfa30, 0xfa6a},
      {0xfa70, 0xfad9},
      {0xfe10, 0xfe1f},
      {0xfe30, 0xfe4f},
      {0xff00, 0xffef},
  }};
  return std::ranges::any_of(kRanges,
                             [&](auto range) { return range.first <= c && c <= range.second; });
}

bool is_symbol(char32_t c) {
  return std::u32string_view(UR"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)").find(c) != std::u32string::npos;
}

std::string set_apart(std::string_view text, bool (*alone)(char32_t)) {
  std::string result;
  while (!text.empty()) {
    const auto* begin = text.begin();
    const char* gap = alone(take_character(text)) ? " " : "";
    result.append(gap).append(begin, text.begin()).append(gap);
  }
  return result;
}

// Finds pairs of neighbours from left to right, never overlapping, and puts spaces round one of
// each pair: the first or the second.
std::string separate(std::string_view text, bool (*matches)(char, char), bool first) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i + 1 == text.size() || !matches(text[i], text[i + 1])) {
      result += text[i];
    } else {
      result += {first ? ' ' : text[i], first ? text[i] : ' ', first ? ' ' : text[i + 1],
                 first ? text[i + 1] : ' '};
      ++i;
    }
  }
  return result;
}

// Stops and commas stay within numbers, and hyphens within words.
std::string separate_punctuation(std::string_view text) {
  std::string result = set_apart(text, is_symbol);
  result = separate(result, [](char a, char b) { return !is_digit(a) && is_stop(b); }, false);
  result = separate(result, [](char a, char b) { return is_stop(a) && !is_digit(b); }, true);
  return separate(result, [](char a, char b) { return is_digit(a) && b == '-'; }, false);
}

std::string without_markup(std::string text) {
  for (const auto& [from, to] : {std::pair{"<skipped>", ""},
                                 {"-\n", ""},
                                 {"&quot;", "\""},
                                 {"&amp;", "&"},
                                 {"&lt;", "<"},
                                 {"&gt;", ">"}}) {
    text = replace_all(std::move(text), from, to);
  }
  return text;
}

}  // namespace

std::string bleu_tokens(std::string_view text, BleuTokens kind) {
  std::string line = squeeze(text);
  switch (kind) {
    case BleuTokens::Standard:
      return squeeze(separate_punctuation(" " + without_markup(std::string(trim(text))) + " "));
    case BleuTokens::Char:
      return squeeze(set_apart(line, [](char32_t) { return true; }));
    case BleuTokens::Chinese:
      return squeeze(separate_punctuation(set_apart(line, stands_alone_in_chinese)));
    case BleuTokens::None:
      break;
  }
  return line;
}

BleuTokens fitting_bleu_tokens(std::span<const std::string_view> references) {
  std::int64_t letters = 0;
  std::int64_t han = 0;
  std::int64_t unspaced = 0;  // Of the other scripts that are written without spaces.
  for (std::string_view text : references) {
    while (!text.empty()) {
      const auto code = static_cast<UChar32>(take_character(text));
      if (u_isalpha(code) == 0) continue;
      ++letters;
      UErrorCode status = U_ZERO_ERROR;
      const UScriptCode script = uscript_getScript(code, &status);
      if (script == USCRIPT_HAN) {
        ++han;
      } else if (uscript_breaksBetweenLetters(script) != 0) {
        ++unspaced;
      }
    }
  }
  // One such character says as much as several Latin letters; and Japanese is mostly kana.
  if (5 * (han + unspaced) <= letters) return BleuTokens::Standard;
  return 10 * unspaced < han ? BleuTokens::Chinese : BleuTokens::Char;
}

}  // namespace heed::text
