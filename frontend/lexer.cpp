// Recognises tokens. It refuses nothing: the parser reports what is out of place.
#include "frontend/lexer.h"

#include <algorithm>
#include <array>
#include <utility>

namespace heed::frontend {
namespace {

using Kind = Token::Kind;

// Other keywords, such as `tag` and `layer`, are told by their place and stay free as names.
constexpr auto kReserved =
    std::to_array<std::string_view>({"and", "as", "const", "else", "emit", "for", "from", "if",
                                     "in", "not", "of", "or", "param", "return", "var"});
constexpr auto kPairs = std::to_array<std::string_view>({"==", "!=", "<=", ">=", "+="});
constexpr std::string_view kSingles = "()[]{},:.=<>+-*/%^@";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_word(char c) { return is_letter(c) || is_digit(c); }
bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

template <class Predicate>
std::size_t skip_while(std::string_view text, std::size_t from, Predicate holds) {
  return std::find_if_not(text.begin() + from, text.end(), holds) - text.begin();
}

// Takes in whatever is stuck to the number, so that `2x` and `1.2.3` are each one bad token.
std::size_t number_length(std::string_view text) {
  const std::size_t end = skip_while(text, 0, [](char c) { return is_word(c) || c == '.'; });
  const bool signed_exponent = (text[end - 1] == 'e' || text[end - 1] == 'E') &&
                               end < text.size() && (text[end] == '-' || text[end] == '+');
  return signed_exponent ? skip_while(text, end + 1, is_word) : end;
}

// The kind and length of the token that `text` starts with.
std::pair<Kind, std::size_t> recognise(std::string_view text) {
  const char first = text[0];
  if (first == '\n' || first == ';') return {Kind::Newline, 1};
  if (is_letter(first)) {
    const std::size_t length = skip_while(text, 0, is_word);
    const bool reserved = std::ranges::count(kReserved, text.substr(0, length)) != 0;
    return {reserved ? Kind::Symbol : Kind::Name, length};
  }
  if (is_digit(first) || (first == '.' && text.size() > 1 && is_digit(text[1]))) {
    return {Kind::Number, number_length(text)};
  }
  if (first == '"') {
    const std::size_t end = text.find_first_of("\"\n", 1);
    if (end != std::string_view::npos && text[end] == '"') return {Kind::String, end + 1};
  }
  if (std::ranges::count(kPairs, text.substr(0, 2)) != 0) return {Kind::Symbol, 2};
  if (kSingles.find(first) != std::string_view::npos) return {Kind::Symbol, 1};
  return {Kind::Invalid,
          is_ascii(first) ? 1 : skip_while(text, 0, [](char c) { return !is_ascii(c); })};
}

}  // namespace

std::vector<Token> tokenise(const Sources& sources, int file) {
  const std::string_view text = sources[file].text;
  std::vector<Token> tokens;
  int last_end = 0;  // Line endings are placed here, so that a caret follows the code.
  for (std::size_t offset = 0; offset < text.size();) {
    if (text[offset] == ' ' || text[offset] == '\t' || text[offset] == '\r') {
      ++offset;
    } else if (text[offset] == '#') {
      offset = text.find('\n', offset);
    } else {
      const auto [kind, length] = recognise(text.substr(offset));
      Span span{file, last_end, last_end};
      if (kind != Kind::Newline) {
        last_end = static_cast<int>(offset + length);
        span = {file, static_cast<int>(offset), last_end};
      }
      // A file reads the same with or without its last line ending.
      if (kind != Kind::Newline || tokens.empty() || tokens.back().kind != Kind::Newline) {
        tokens.push_back({kind, text.substr(offset, length), span});
      }
      offset += length;
    }
  }
  if (!tokens.empty() && tokens.back().kind == Kind::Newline) tokens.pop_back();
  tokens.push_back({Kind::End, {}, {file, last_end, last_end}});
  return tokens;
}

}  // namespace heed::frontend
