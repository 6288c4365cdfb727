// UTF-8 text, by way of ICU.
#include "toolkit/data/text/unicode.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

#include <cstdint>
#include <utility>

#include "ir/error.h"

namespace heed::text {
namespace {

bool is_space(char32_t c) {
  return c < 0x80 ? c == ' ' || (c >= '\t' && c <= '\r') || (c >= 0x1c && c <= 0x1f)
                  : u_isUWhiteSpace(static_cast<UChar32>(c)) != 0;
}

template <class Visit>
void for_each_word(std::string_view text, const Visit& visit) {
  const auto* begin = text.begin();
  while (!text.empty()) {
    const auto* here = text.begin();
    if (!is_space(take_character(text))) continue;
    if (here != begin) visit(std::string_view(begin, here));
    begin = text.begin();
  }
  if (begin != text.end()) visit(std::string_view(begin, text.end()));
}

}  // namespace

bool is_utf8(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, text.data(), static_cast<std::int32_t>(text.size()), &status);
  return status != U_INVALID_CHAR_FOUND;
}

std::string repair(std::string_view text) {
  std::string repaired;
  return icu::UnicodeString::fromUTF8(text).toUTF8String(repaired);
}

std::string to_nfc(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  // Fetched once: ICU guards its first use by atomics that ThreadSanitizer cannot see.
  static const icu::Normalizer2* const nfc = icu::Normalizer2::getNFCInstance(status);
  require(nfc != nullptr, "ICU has its normalisation data");
  std::string normal;
  icu::StringByteSink<std::string> sink(&normal);
  nfc->normalizeUTF8(0, text, sink, nullptr, status);
  require(U_SUCCESS(status) != 0, "any text can be normalised");
  return normal;
}

std::string fold_case(std::string_view text) {
  std::string folded;
  return icu::UnicodeString::fromUTF8(text).foldCase().toUTF8String(folded);
}

char32_t take_character(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  std::size_t used = 0;
  UChar32 c = 0;
  U8_NEXT_OR_FFFD(bytes, used, text.size(), c);  // NOLINT(bugprone-*): ICU's own macro.
  text.remove_prefix(used);
  return c;
}

std::vector<std::string_view> characters(std::string_view text) {
  std::vector<std::string_view> result;
  while (!text.empty()) {
    const char* begin = text.data();
    take_character(text);
    result.emplace_back(begin, text.data());
  }
  return result;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> result;
  for_each_word(text, [&](std::string_view word) { result.push_back(word); });
  return result;
}

std::string squeeze(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for_each_word(text, [&](std::string_view word) {
    if (!result.empty()) result += ' ';
    result += word;
  });
  return result;
}

std::string as_one_word(std::string_view text) {
  return is_blank(text) ? "_" : replace_all(squeeze(text), " ", "_");
}

std::string_view trim(std::string_view text) {
  const char* first = nullptr;
  const char* last = nullptr;
  for_each_word(text, [&](std::string_view word) {
    if (first == nullptr) first = word.begin();
    last = word.end();
  });
  const std::string_view inner(first, last);
  if (inner.find('\n') == inner.npos) return inner;
  return {text.begin() + (text.rfind('\n', first - text.begin()) + 1), last};
}

bool is_blank(std::string_view text) {
  while (!text.empty()) {
    if (!is_space(take_character(text))) return false;
  }
  return true;
}

std::string on_one_line(std::string text) {
  return replace_all(replace_all(std::move(text), "\n", "\\n"), "\r", "\\r");
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t end = 0; end != text.npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
  }
  return parts;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != text.npos; done = at + from.size())
    result.append(text, done, at - done).append(to);
  if (done == 0) return text;
  return result.append(text, done);
}

}  // namespace heed::text
