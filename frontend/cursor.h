// The parser's place in a file's tokens.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/diagnostics.h"
#include "frontend/lexer.h"
#include "frontend/limits.h"
#include "frontend/syntax.h"

namespace heed::frontend {

Diagnostic nested_too_deeply(Span where);
Diagnostic list_too_long(Span where);

class Cursor {
 public:
  explicit Cursor(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  const Token& peek(std::size_t ahead = 0) const;
  bool at(std::string_view text) const { return peek().text == text; }
  bool at(Token::Kind kind) const { return peek().kind == kind; }
  // From `start` to the last token taken.
  Span since(Span start) const { return start.through(last_); }

  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  Name name(std::string_view what = "a name");
  void skip_newlines();
  // "expected WHAT, but found ..."
  Diagnostic expected(std::string_view what) const;

  // Parses `open item, item, ... close`, within which lines may break anywhere.
  template <class Parse>
  auto list(std::string_view open, std::string_view close, Parse item) {
    std::vector<decltype(item())> items;
    const Span opening = open_bracket(open);
    while (!at(close)) {
      if (items.size() == kMaxUnroll) throw list_too_long(peek().span);
      items.push_back(item());
      if (!accept(",")) break;
    }
    close_bracket(close, opening);
    return items;
  }

  // After an error: skips the rest of the statement, with any block that it opens.
  void recover();

  // Counts one level of nesting for as long as it lives.
  class Nested {
   public:
    explicit Nested(Cursor& cursor);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --depth_; }

   private:
    int& depth_;
  };

 private:
  Span open_bracket(std::string_view open);
  void close_bracket(std::string_view close, Span opening);

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  Span last_;
  int brackets_ = 0;
  int depth_ = 0;
};

}  // namespace heed::frontend
