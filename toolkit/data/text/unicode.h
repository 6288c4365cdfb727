// UTF-8 text: validity, normal form, characters and words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heed::text {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_utf8(std::string_view text);
// NUL is valid UTF-8, but only UTF-16 and binary files hold it.
inline bool is_text(std::string_view text) { return is_utf8(text) && text.find('\0') == text.npos; }
// Replaces invalid bytes by U+FFFD.
std::string repair(std::string_view text);
std::string to_nfc(std::string_view text);
// Texts that differ only in case become equal.
std::string fold_case(std::string_view text);

// Removes the first character from `text`, which must not be empty, and returns its code point.
char32_t take_character(std::string_view& text);
std::vector<std::string_view> characters(std::string_view text);
// Splits at Unicode white space, as Python's str.split does.
std::vector<std::string_view> words(std::string_view text);
// The words, with one space between them.
std::string squeeze(std::string_view text);
// With underscores for its spaces, so that it stays one token among others.
std::string as_one_word(std::string_view text);
// Without white space at its ends; but a text of several lines keeps the first one's indentation.
std::string_view trim(std::string_view text);
bool is_blank(std::string_view text);
// With its line breaks written as \n and \r.
std::string on_one_line(std::string text);
// Keeps empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string replace_all(std::string text, std::string_view from, std::string_view to);

}  // namespace heed::text
