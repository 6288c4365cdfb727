// Spaces the lexer's tokens, indents their lines, and puts the comments back.
#include "frontend/format.h"

#include <algorithm>
#include <span>

#include "frontend/parser.h"

namespace heed::frontend {
namespace {

using Kind = Token::Kind;

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> texts) {
  return std::ranges::count(texts, text) != 0;
}

struct Line {
  std::string code;
  std::string comment;
};

class Formatter {
 public:
  void add(std::span<const Token> tokens, std::string_view rest) {
    Line line;
    if (const std::size_t hash = rest.find('#'); hash != rest.npos)
      line.comment = rest.substr(hash, rest.find_last_not_of(" \t\r") + 1 - hash);
    const std::string_view first = tokens.empty() ? "" : tokens[0].text;
    if (first == "}") drop_blank();
    if (tokens.empty() && line.comment.empty()) {
      if (!lines_.empty() && !lines_.back().code.ends_with('{') && !is_blank(lines_.back()))
        lines_.emplace_back();
      return;
    }
    line.code.assign(indent(first), ' ');
    if (tokens.empty()) line.code += std::exchange(line.comment, {});
    for (const Token& token : tokens) {
      if (&token != tokens.data() && is_spaced(token)) line.code += ' ';
      line.code += token.text;
      follow(token, line.code, &token == &tokens.back());
    }
    lines_.push_back(std::move(line));
  }

  // The comments of neighbouring lines start in one column.
  std::string text() {
    drop_blank();
    std::string out;
    std::size_t column = 0;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (lines_[i].comment.empty()) column = 0;
      for (std::size_t j = i; j < lines_.size() && !lines_[j].comment.empty(); ++j)
        column = std::max(column, lines_[j].code.size() + 2);
      out += fmt::format("{:<{}}{}\n", lines_[i].code, column, lines_[i].comment);
    }
    return out;
  }

 private:
  struct Bracket {
    std::size_t contents = 0;  // The column of lines within it.
    std::size_t closing = 0;
    bool reduces = false;
  };

  static bool is_blank(const Line& line) { return line.code.empty(); }
  void drop_blank() {
    if (!lines_.empty() && is_blank(lines_.back())) lines_.pop_back();
  }
  bool after_operand() const {
    return last_.kind != Kind::Symbol ? last_.kind != Kind::Newline
                                      : is_one_of(last_.text, {")", "]"});
  }

  std::size_t indent(std::string_view first) const {
    if (!brackets_.empty())
      return is_one_of(first, {")", "]"}) ? brackets_.back().closing : brackets_.back().contents;
    // Only a layer's inputs can start a line so. They go under its sizes.
    if (first == "(" && last_.text == ")") return opened_at_;
    const bool continues =
        last_.kind == Kind::Symbol && !is_one_of(last_.text, {")", "]", "{", "}", "else"});
    return 2 * (blocks_ - (first == "}" ? 1 : 0)) + (continues ? 4 : 0);
  }

  bool is_spaced(const Token& next) const {
    if (next.text == ".") return last_.kind == Kind::Number;
    if (negates_ || is_one_of(last_.text, {"(", "[", "."}) ||
        is_one_of(next.text, {")", "]", ",", ":", ";"}))
      return false;
    if (!is_one_of(next.text, {"(", "["})) return last_.text != "{" || next.text != "}";
    // These are keywords in some places and names in others, so the author decides.
    if (is_one_of(last_.text, {"forcing", "smoothing", "reverse"}))
      return last_.span.end != next.span.begin;
    return !after_operand() || reduced_;
  }

  void follow(const Token& token, const std::string& code, bool ends_line) {
    negates_ = token.text == "-" && !after_operand();
    reduced_ = false;
    if (is_one_of(token.text, {"(", "["})) {
      const std::size_t margin = code.find_first_not_of(' ');
      if (brackets_.empty()) opened_at_ = code.size() - 1;
      brackets_.push_back({ends_line ? margin + 2 : code.size(), margin,
                           token.text == "(" && is_one_of(last_.text, {"sum", "mean", "max", "min",
                                                                       "logsumexp", "argmax"})});
    } else if (is_one_of(token.text, {")", "]"})) {
      reduced_ = brackets_.back().reduces;
      brackets_.pop_back();
    }
    blocks_ += token.text == "{" ? 1 : token.text == "}" ? -1 : 0;
    last_ = token;
  }

  std::vector<Line> lines_;
  std::vector<Bracket> brackets_;
  std::size_t blocks_ = 0;
  std::size_t opened_at_ = 0;
  Token last_{Kind::Newline};
  bool negates_ = false;
  bool reduced_ = false;
};

}  // namespace

std::string format(const SourceFile& file) {
  Sources sources;
  const int number = sources.add(file.path, file.text, false);
  Diagnostics diagnostics;
  try {
    parse(sources, number, diagnostics);
  } catch (const Abandoned&) {
    require(diagnostics.failed(), "a spec was abandoned without a reason");
  }
  if (diagnostics.failed()) throw diagnostics.failure(sources);

  std::vector<Token> tokens = tokenise(sources, number);
  std::erase_if(tokens,
                [](const Token& token) { return token.kind == Kind::End || token.text == "\n"; });
  Formatter formatter;
  auto next = tokens.begin();
  for (const int start : sources[number].line_starts) {
    const std::string_view line = sources.line({number, start, start});
    const auto first = next;
    while (next != tokens.end() && next->text.begin() < line.end()) ++next;
    formatter.add({first, next},
                  {first == next ? line.begin() : (next - 1)->text.end(), line.end()});
  }
  return formatter.text();
}

}  // namespace heed::frontend
