// Parses declarations and statements, by recursive descent.
#include "frontend/parser.h"

#include <utility>

namespace heed::frontend {
namespace {

using Kind = Token::Kind;
using Form = decltype(Statement::form);

class Parser {
 public:
  Parser(std::vector<Token> tokens, Diagnostics& diagnostics)
      : cursor_(std::move(tokens)), diagnostics_(diagnostics) {}

  Module module() {
    Module module;
    for (cursor_.skip_newlines(); !cursor_.at(Kind::End); cursor_.skip_newlines()) {
      if (!line([&] { declaration(module); })) cursor_.accept("}");
    }
    return module;
  }

 private:
  // Parses one line. After an error it skips the rest, and returns false.
  template <class Parse>
  bool line(Parse parse) {
    try {
      parse();
      if (cursor_.at(Kind::Newline) || cursor_.at(Kind::End) || cursor_.at("}")) return true;
      throw cursor_.expected("the end of the line");
    } catch (const Diagnostic& mistake) {
      diagnostics_.report(cursor_.at(Kind::End) ? mistake.fatal() : mistake);
      cursor_.recover();
      return false;
    }
  }

  // Takes `word` if it acts as a keyword here, that is, if a name follows it.
  bool keyword(std::string_view word) {
    return cursor_.peek(1).kind == Kind::Name && cursor_.accept(word);
  }

  std::optional<Expr> clause(std::string_view word) {
    if (!cursor_.accept(word)) return std::nullopt;
    return parse_expression(cursor_);
  }

  void equals() {
    cursor_.expect("=");
    cursor_.skip_newlines();
  }

  void declaration(Module& module) {
    if (cursor_.accept("import")) {
      if (!cursor_.at(Kind::String)) throw cursor_.expected("a file's name in quotes");
      const Token path = cursor_.take();
      module.imports.push_back({std::string(path.text.substr(1, path.text.size() - 2)), path.span});
      return;
    }
    for (const auto& [word, kind] : {std::pair{"axis", Setting::Kind::Axis},
                                     {"vocab", Setting::Kind::Vocab},
                                     {"labels", Setting::Kind::Labels},
                                     {"const", Setting::Kind::Const}}) {
      if (!cursor_.accept(word)) continue;
      do {
        module.settings.push_back(setting(kind));
      } while (cursor_.accept(","));
      return;
    }
    for (const auto& [word, kind] : {std::pair{"fn", Routine::Kind::Function},
                                     {"layer", Routine::Kind::Layer},
                                     {"model", Routine::Kind::Model}}) {
      if (!cursor_.accept(word)) continue;
      module.routines.push_back(routine(kind));
      return;
    }
    throw cursor_.expected("a declaration")
        .note(
            "a file holds `import`, `axis`, `vocab`, `labels`, `const`, `fn`, `layer` and `model`")
        .help(did_you_mean(cursor_.peek().text,
                           {"import", "axis", "vocab", "labels", "const", "fn", "layer", "model"}));
  }

  Setting setting(Setting::Kind kind) {
    Setting setting{kind, cursor_.name()};
    if (kind == Setting::Kind::Axis || kind == Setting::Kind::Const || cursor_.at("=")) {
      equals();
      setting.value = parse_expression(cursor_);
    }
    return setting;
  }

  Routine routine(Routine::Kind kind) {
    Routine routine{kind, cursor_.name()};
    routine.inputs = formals();
    if (kind == Routine::Kind::Layer) {
      cursor_.skip_newlines();
      if (!cursor_.at("(")) {
        throw cursor_.expected("the layer's inputs")
            .help("write `layer Name(sizes)(inputs)`; either list may be empty");
      }
      routine.options = std::exchange(routine.inputs, formals());
    }
    routine.body = block();
    return routine;
  }

  std::vector<Formal> formals() {
    return cursor_.list("(", ")", [&] {
      Formal formal{cursor_.name()};
      if (cursor_.accept(":")) formal.type = type();
      formal.fallback = clause("=");
      return formal;
    });
  }

  TypeSyntax type() {
    TypeSyntax type;
    const bool bracketed = cursor_.at("[");
    if (bracketed) type.axes = parse_bracketed(cursor_);
    if (cursor_.accept("of") || !bracketed) {
      const Name axis = cursor_.name(bracketed ? "a name" : "a type, such as `[Hidden]`");
      type.ids = Expr{Expr::Kind::Name, axis.span, axis.text};
    }
    return type;
  }

  Block block() {
    const Cursor::Nested nested(cursor_);
    cursor_.skip_newlines();
    const Span opening = cursor_.peek().span;
    cursor_.expect("{");
    Block block;
    for (cursor_.skip_newlines(); !cursor_.accept("}"); cursor_.skip_newlines()) {
      if (cursor_.at(Kind::End)) throw cursor_.expected("`}`").note("the block is opened", opening);
      line([&] { block.push_back(statement()); });
    }
    return block;
  }

  Statement statement() {
    const Span start = cursor_.peek().span;
    if (cursor_.accept("for")) return {start, loop()};
    if (cursor_.accept("if")) return {start, branch()};
    if (keyword("generate")) return {start, generate()};
    Form form = simple_statement();
    return {cursor_.since(start), std::move(form)};
  }

  Form simple_statement() {
    using Assign = stmt::Assign::Kind;
    if (cursor_.accept("return")) return stmt::Return{parse_expressions(cursor_)};
    if (cursor_.accept("emit")) return stmt::Emit{parse_expression(cursor_)};
    if (keyword("classify")) return classify(false);
    if (keyword("tag")) return classify(true);
    const bool frozen = cursor_.peek(1).text == "param" && cursor_.accept("frozen");
    if (cursor_.accept("param")) return param(frozen);
    if (cursor_.accept("var")) return assign(Assign::Var);
    if (cursor_.accept("const")) return assign(Assign::Const);
    if (keyword("watch")) return assign(Assign::Watch);
    if (keyword("frozen")) return assign(Assign::Frozen);
    if (!cursor_.at(Kind::Name)) throw cursor_.expected("a statement");
    if (cursor_.peek(1).text != "+=") return assign(Assign::Plain);

    const Name name = cursor_.name();
    if (name.text != "loss") {
      throw error(cursor_.peek().span, "`+=` is for `loss` alone")
          .help(fmt::format("write `{0} = {0} + ...`", name.text));
    }
    cursor_.take();
    cursor_.skip_newlines();
    return stmt::AddLoss{parse_expression(cursor_)};
  }

  stmt::Assign assign(stmt::Assign::Kind kind) {
    stmt::Assign assign{kind};
    do {
      Target target{cursor_.name()};
      if (cursor_.at("[")) {
        target.binders = cursor_.list("[", "]", [&] { return parse_binder(cursor_); });
      }
      assign.targets.push_back(std::move(target));
    } while (cursor_.accept(","));
    if (!cursor_.at("=")) {
      throw cursor_.expected("`=`").help(
          did_you_mean(assign.targets[0].name.text, {"param", "return", "emit", "generate", "watch",
                                                     "classify", "frozen", "const", "for", "var"}));
    }
    equals();
    assign.value = parse_expressions(cursor_);
    return assign;
  }

  stmt::Param param(bool frozen) {
    stmt::Param param{frozen};
    do {
      param.names.push_back(cursor_.name());
    } while (cursor_.accept(","));
    cursor_.expect(":");
    param.axes = parse_bracketed(cursor_);
    if (!cursor_.at("=")) {
      throw cursor_.expected("the parameter's initial value")
          .help("add `= 0`, `= normal(0.02)` or `= uniform(-0.1, 0.1)`");
    }
    equals();
    param.initialiser = parse_expression(cursor_);
    return param;
  }

  stmt::For loop() {
    stmt::For loop{cursor_.name("the name of an index")};
    cursor_.expect("in");
    loop.reverse = cursor_.peek(1).text != "{" && cursor_.accept("reverse");
    loop.range = parse_expression(cursor_);
    loop.body = block();
    return loop;
  }

  stmt::If branch() {
    const Cursor::Nested nested(cursor_);
    stmt::If branch{parse_expression(cursor_), block()};
    if (cursor_.peek(1).text == "else") cursor_.skip_newlines();
    if (!cursor_.accept("else")) return branch;
    if (cursor_.at("if")) {
      branch.otherwise.push_back(statement());
    } else {
      branch.otherwise = block();
    }
    return branch;
  }

  stmt::Generate generate() {
    stmt::Generate generate{cursor_.name()};
    cursor_.expect("from");
    generate.previous = cursor_.name();
    if (cursor_.accept("at")) generate.step = cursor_.name("the name of an index");
    generate.forcing = clause("forcing");
    generate.smoothing = clause("smoothing");
    if (!generate.forcing) generate.forcing = clause("forcing");
    generate.body = block();
    return generate;
  }

  stmt::Classify classify(bool each_position) {
    Name target = cursor_.name();
    cursor_.expect("from");
    return {each_position, std::move(target), parse_expression(cursor_), clause("smoothing")};
  }

  Cursor cursor_;
  Diagnostics& diagnostics_;
};

}  // namespace

Module parse(const Sources& sources, int file, Diagnostics& diagnostics) {
  return Parser(tokenise(sources, file), diagnostics).module();
}

}  // namespace heed::frontend
