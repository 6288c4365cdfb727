// Splits PTX into words and punctuation.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace heed::standin {

// A word keeps its dots, so `ld.global.f32`, `%tid.x` and `1.5` are each one token.
class Lexer {
 public:
  Lexer(std::string_view source, int line) : rest_(source), line_(line) { next(); }

  std::string_view peek() const { return token_; }  // Empty at the end.
  int line() const { return line_; }
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  // A literal, with any minus sign. Floats in hexadecimal give their bits.
  std::uint64_t number();
  // From an opening brace to its partner, passed over without being split.
  std::string_view braces();

  // Refuses the module.
  [[noreturn]] void fail(const char* expected) const;

 private:
  void skip_space();

  std::string_view token_;
  std::string_view rest_;
  int line_;
};

}  // namespace heed::standin
