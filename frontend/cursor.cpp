// Steps through tokens, words syntax errors, and finds where to go on after one.
#include "frontend/cursor.h"

#include <algorithm>
#include <cctype>

namespace heed::frontend {
namespace {

using Kind = Token::Kind;

std::string describe(const Token& token) {
  constexpr std::size_t kLongest = 40;
  if (token.kind == Kind::End) return "the end of the file";
  if (token.kind == Kind::Newline) return "the end of the line";
  if (token.kind == Kind::String) return "a string";
  if (token.text == "\"") return "a string that does not end";
  if (std::isprint(static_cast<unsigned char>(token.text[0])) == 0) {
    return "a character that is not printable ASCII";
  }
  const bool reserved = token.kind == Kind::Symbol && std::isalpha(token.text[0]) != 0;
  return fmt::format("{}`{}`", reserved ? "the reserved word " : "",
                     token.text.substr(0, kLongest));
}

}  // namespace

const Token& Cursor::peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

Token Cursor::take() {
  const Token token = peek();
  if (token.kind != Kind::End) ++next_;
  last_ = token.span;
  if (brackets_ > 0) skip_newlines();
  return token;
}

bool Cursor::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Cursor::expect(std::string_view text) {
  if (!accept(text)) throw expected(fmt::format("`{}`", text));
}

Name Cursor::name(std::string_view what) {
  if (!at(Kind::Name)) throw expected(what);
  const Token token = take();
  if (token.text.size() > kMaxNameLength) {
    throw error(token.span, "a name has at most {} characters", kMaxNameLength);
  }
  return {std::string(token.text), token.span};
}

void Cursor::skip_newlines() {
  while (at(Kind::Newline)) ++next_;
}

Diagnostic Cursor::expected(std::string_view what) const {
  return error(peek().span, "expected {}, but found {}", what, describe(peek()));
}

Span Cursor::open_bracket(std::string_view open) {
  ++brackets_;
  expect(open);
  return last_;
}

void Cursor::close_bracket(std::string_view close, Span opening) {
  if (!at(close)) {
    throw expected(fmt::format("`,` or `{}`", close)).note("the bracket is opened", opening);
  }
  --brackets_;
  take();
}

void Cursor::recover() {
  brackets_ = 0;
  for (int blocks = 0; !at(Kind::End); take()) {
    if (blocks == 0 && (at(Kind::Newline) || at("}"))) return;
    if (at("{")) ++blocks;
    if (at("}")) --blocks;
  }
}

Cursor::Nested::Nested(Cursor& cursor) : depth_(cursor.depth_) {
  if (depth_ == kMaxNesting) throw nested_too_deeply(cursor.peek().span);
  ++depth_;
}

Diagnostic nested_too_deeply(Span where) {
  return error(where, "this is nested more than {} deep", kMaxNesting)
      .help("give its parts names")
      .fatal();
}

Diagnostic list_too_long(Span where) {
  return error(where, "a list has at most {} elements", kMaxUnroll).fatal();
}

}  // namespace heed::frontend
