// Reads tokens and literals.
#include "tests/standin/ptx/lexer.h"

#include <algorithm>
#include <charconv>

#include "tests/standin/machine/fault.h"

namespace heed::standin {
namespace {

bool in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || c == '.' ||
         c == '%' || c == '_' || c == '$';
}

}  // namespace

void Lexer::skip_space() {
  while (!rest_.empty()) {
    std::size_t length = 1;
    if (rest_[0] > ' ') {
      if (rest_[0] != '/') return;
      if (rest_.starts_with("//")) {
        length = std::min(rest_.find('\n'), rest_.size());
      } else if (rest_.starts_with("/*")) {
        length = std::min(rest_.find("*/"), rest_.size() - 2) + 2;
      } else {
        return;
      }
    }
    for (std::size_t i = 0; i < length; ++i) line_ += rest_[i] == '\n';
    rest_.remove_prefix(length);
  }
}

std::string_view Lexer::next() {
  skip_space();
  std::size_t length = 0;
  while (length < rest_.size()) {
    if (in_word(rest_[length])) {
      ++length;
    } else if (rest_[length] == ':' && rest_.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  if (length == 0 && !rest_.empty()) {
    length = rest_[0] == '"' ? std::min(rest_.find('"', 1), rest_.size() - 1) + 1 : 1;
  }
  const std::string_view token = token_;
  token_ = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail(std::string(token).c_str());
}

std::uint64_t Lexer::number() {
  const bool negative = accept("-");
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    const char letter = static_cast<char>(digits[1] | ' ');
    base = letter == 'x' || letter == 'f' || letter == 'd' ? 16 : letter == 'b' ? 2 : 8;
    if (base != 8) digits.remove_prefix(2);
  }
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) fail("an integer or a hexadecimal float");
  next();
  return negative ? -value : value;
}

std::string_view Lexer::braces() {
  if (token_ != "{") fail("{");
  const auto* first = token_.begin();
  for (int depth = 1; depth > 0;) {
    if (rest_.empty()) fail("}");
    const char c = rest_[0];
    if (c == '/' && (rest_.starts_with("//") || rest_.starts_with("/*"))) {
      skip_space();
      continue;
    }
    depth += (c == '{') - (c == '}');
    line_ += c == '\n';
    rest_.remove_prefix(1);
  }
  const std::string_view whole(first, rest_.begin());
  next();
  return whole;
}

void Lexer::fail(const char* expected) const {
  refuse(ERROR_INVALID_PTX, "PTX line %d: expected %s, but found `%s`", line_, expected,
         std::string(token_).c_str());
}

}  // namespace heed::standin
