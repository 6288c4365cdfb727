// Parses expressions, by precedence climbing.
#include <algorithm>
#include <array>
#include <charconv>

#include "frontend/limits.h"
#include "frontend/parser.h"

namespace heed::frontend {
namespace {

using Kind = Expr::Kind;

enum Level : std::uint8_t { kOr, kAnd, kNot, kCompare, kAs, kSum, kProduct, kNegate, kPower };

struct Infix {
  std::string_view symbol;
  Level left;   // How tightly it binds.
  Level right;  // The loosest operator that its right side takes in.
};

constexpr auto kInfixes = std::to_array<Infix>({
    {"or", kOr, kAnd},
    {"and", kAnd, kNot},
    {"==", kCompare, kAs},
    {"!=", kCompare, kAs},
    {"<", kCompare, kAs},
    {"<=", kCompare, kAs},
    {">", kCompare, kAs},
    {">=", kCompare, kAs},
    {"as", kAs, kAs},
    {"+", kSum, kProduct},
    {"-", kSum, kProduct},
    {"*", kProduct, kNegate},
    {"/", kProduct, kNegate},
    {"%", kProduct, kNegate},
    {"@", kProduct, kNegate},
    {"^", kPower, kNegate},
});

constexpr auto kReductions =
    std::to_array<std::string_view>({"sum", "mean", "max", "min", "logsumexp", "argmax"});

Expr climb(Cursor& cursor, Level loosest);

Expr node(Kind kind, Span span, std::string_view text, std::vector<Expr> operands) {
  Expr expr{kind, span, std::string(text), std::move(operands)};
  for (const Expr& operand : expr.operands) expr.height = std::max(expr.height, operand.height + 1);
  if (expr.height > kMaxNesting) throw nested_too_deeply(span);
  return expr;
}

// An initializer list would copy the trees.
std::vector<Expr> prepend(Expr first, std::vector<Expr> rest = {}) {
  rest.insert(rest.begin(), std::move(first));
  return rest;
}

Diagnostic empty_brackets(Span where) { return error(where, "there is nothing in these brackets"); }

Expr number(const Token& token) {
  Expr expr{Kind::Number, token.span};
  const auto [stop, failure] = std::from_chars(token.text.begin(), token.text.end(), expr.number);
  if (stop != token.text.end()) throw error(token.span, "this is not a number");
  if (failure != std::errc{}) throw error(token.span, "this number is out of range");
  return expr;
}

Expr argument(Cursor& cursor) {
  Name keyword;
  if (cursor.at(Token::Kind::Name) && cursor.peek(1).text == "=") {
    keyword = cursor.name();
    cursor.take();
  }
  const bool binder = cursor.at(Token::Kind::Name) && cursor.peek(1).text == "in";
  Expr expr = binder ? parse_binder(cursor) : parse_expression(cursor);
  expr.keyword = std::move(keyword);
  return expr;
}

// `max(s) x[s]` is a reduction and `max(a, b)` a call: only what follows tells them apart.
bool starts_reduction(const Cursor& cursor, const Expr& callee, const std::vector<Expr>& list) {
  if (callee.kind != Kind::Name || std::ranges::count(kReductions, callee.text) == 0) return false;
  const auto is_index = [](const Expr& expr) {
    return (expr.kind == Kind::Name || expr.kind == Kind::Binder) && expr.keyword.text.empty();
  };
  if (list.empty() || !std::ranges::all_of(list, is_index)) return false;
  return std::ranges::count(list, Kind::Binder, &Expr::kind) != 0 || cursor.at("(") ||
         cursor.at(Token::Kind::Number) ||
         (cursor.at(Token::Kind::Name) && !cursor.at("smoothing") && !cursor.at("forcing"));
}

Expr call(Cursor& cursor, Expr callee, Span start) {
  std::vector<Expr> list = cursor.list("(", ")", [&] { return argument(cursor); });
  if (starts_reduction(cursor, callee, list)) {
    for (Expr& index : list) index.kind = Kind::Binder;
    list.push_back(climb(cursor, kProduct));
    return node(Kind::Reduction, cursor.since(start), callee.text, std::move(list));
  }
  const auto binder = std::ranges::find(list, Kind::Binder, &Expr::kind);
  if (binder != list.end()) {
    throw error(binder->span, "only a reduction, such as `sum`, introduces an index here");
  }
  return node(Kind::Call, cursor.since(start), "", prepend(std::move(callee), std::move(list)));
}

Expr primary(Cursor& cursor) {
  const Span start = cursor.peek().span;
  if (cursor.at(Token::Kind::Number)) return number(cursor.take());
  if (cursor.at("[")) {
    std::vector<Expr> elements = parse_bracketed(cursor);
    if (elements.empty()) throw empty_brackets(cursor.since(start));
    return node(Kind::Vector, cursor.since(start), "", std::move(elements));
  }
  if (!cursor.at("(")) return {Kind::Name, start, cursor.name("an expression").text};
  std::vector<Expr> parts = cursor.list("(", ")", [&] { return parse_expression(cursor); });
  if (parts.empty()) throw empty_brackets(cursor.since(start));
  if (parts.size() > 1) return node(Kind::Tuple, cursor.since(start), "", std::move(parts));
  parts[0].span = cursor.since(start);
  return std::move(parts[0]);
}

Expr postfix(Cursor& cursor) {
  const Span start = cursor.peek().span;
  Expr expr = primary(cursor);
  while (true) {
    if (cursor.at("(")) {
      expr = call(cursor, std::move(expr), start);
    } else if (cursor.at("[")) {
      std::vector<Expr> parts = prepend(std::move(expr), parse_bracketed(cursor));
      if (parts.size() == 1) throw empty_brackets(cursor.since(start));
      expr = node(Kind::Subscript, cursor.since(start), "", std::move(parts));
    } else if (cursor.accept(".")) {
      const Name member = cursor.name();
      expr = node(Kind::Member, cursor.since(start), member.text, prepend(std::move(expr)));
    } else {
      return expr;
    }
  }
}

Expr prefixed(Cursor& cursor) {
  if (!cursor.at("-") && !cursor.at("not")) return postfix(cursor);
  const Token symbol = cursor.take();
  Expr operand = climb(cursor, symbol.text == "-" ? kNegate : kNot);
  return node(Kind::Unary, cursor.since(symbol.span), symbol.text, prepend(std::move(operand)));
}

Expr climb(Cursor& cursor, Level loosest) {
  const Cursor::Nested nested(cursor);
  const Span start = cursor.peek().span;
  Expr left = prefixed(cursor);
  for (bool compared = false;;) {
    const auto* infix = std::ranges::find(kInfixes, cursor.peek().text, &Infix::symbol);
    if (infix == kInfixes.end() || infix->left < loosest) return left;
    if (infix->left == kCompare && std::exchange(compared, true)) {
      throw error(cursor.peek().span, "comparisons do not chain").help("join them with `and`");
    }
    cursor.take();
    cursor.skip_newlines();
    const bool reshapes = infix->left == kAs;
    std::vector<Expr> right =
        reshapes ? parse_bracketed(cursor) : prepend(climb(cursor, infix->right));
    left = node(reshapes ? Kind::As : Kind::Binary, cursor.since(start), infix->symbol,
                prepend(std::move(left), std::move(right)));
  }
}

}  // namespace

Expr parse_expression(Cursor& cursor) { return climb(cursor, kOr); }

Expr parse_expressions(Cursor& cursor) {
  const Span start = cursor.peek().span;
  std::vector<Expr> parts = prepend(parse_expression(cursor));
  while (cursor.accept(",")) {
    cursor.skip_newlines();
    if (parts.size() == kMaxUnroll) throw list_too_long(cursor.peek().span);
    parts.push_back(parse_expression(cursor));
  }
  if (parts.size() == 1) return std::move(parts[0]);
  return node(Kind::Tuple, cursor.since(start), "", std::move(parts));
}

std::vector<Expr> parse_bracketed(Cursor& cursor) {
  return cursor.list("[", "]", [&] { return parse_expression(cursor); });
}

Expr parse_binder(Cursor& cursor) {
  const Name index = cursor.name("the name of an index");
  std::vector<Expr> range;
  if (cursor.accept("in")) range.push_back(parse_expression(cursor));
  return node(Kind::Binder, index.span, index.text, std::move(range));
}

}  // namespace heed::frontend
