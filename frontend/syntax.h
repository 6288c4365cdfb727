// The syntax tree of a spec.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/source.h"

namespace heed::frontend {

struct Name {
  std::string text;
  Span span;
};

struct Expr {
  enum class Kind : std::uint8_t {
    Number,
    Name,
    Unary,      // text operand
    Binary,     // left text right
    Call,       // callee(arguments...)
    Subscript,  // base[subscripts...]
    Member,     // base.text
    Binder,     // text [in range]: introduces an index
    Reduction,  // text(binders...) body
    As,         // value as [axes...]
    Tuple,      // a, b
    Vector,     // [a, b]
  };
  Kind kind = Kind::Number;
  Span span;
  std::string text;
  std::vector<Expr> operands;  // In the order of the comments above.
  double number = 0;
  Name keyword;    // Of an argument that is passed by name.
  int height = 1;  // Of this tree.

  bool is_name(const std::string& name) const { return kind == Kind::Name && text == name; }
  bool is_binary(const char* symbol) const { return kind == Kind::Binary && text == symbol; }
};

struct Statement;
using Block = std::vector<Statement>;

struct Target {
  Name name;
  std::vector<Expr> binders;
};

namespace stmt {

struct Assign {
  enum class Kind : std::uint8_t { Plain, Var, Const, Watch, Frozen };
  Kind kind = Kind::Plain;
  std::vector<Target> targets;
  Expr value;
};
struct Param {
  bool frozen = false;
  std::vector<Name> names;
  std::vector<Expr> axes;
  Expr initialiser;
};
struct AddLoss {
  Expr term;
};
struct For {
  Name index;
  bool reverse = false;
  Expr range;
  Block body;
};
struct If {
  Expr condition;
  Block then;
  Block otherwise;
};
struct Return {
  Expr value;
};
struct Generate {
  Name target;
  Name previous;
  Name step;  // Empty without `at`.
  std::optional<Expr> forcing;
  std::optional<Expr> smoothing;
  Block body;
};
struct Emit {
  Expr logits;
};
// `classify`, or `tag` if it is for each position.
struct Classify {
  bool each_position = false;
  Name target;
  Expr logits;
  std::optional<Expr> smoothing;
};

}  // namespace stmt

struct Statement {
  Span span;  // Of a statement with a block: its first word.
  std::variant<stmt::Assign, stmt::Param, stmt::AddLoss, stmt::For, stmt::If, stmt::Return,
               stmt::Generate, stmt::Emit, stmt::Classify>
      form;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&form);
  }
};

// `[A, B]` for floats, `[A] of V` for ids, or `V` for one id.
struct TypeSyntax {
  std::vector<Expr> axes;
  std::optional<Expr> ids;
};

struct Formal {
  Name name;
  std::optional<TypeSyntax> type;
  std::optional<Expr> fallback;
};

struct Routine {
  enum class Kind : std::uint8_t { Function, Layer, Model };
  Kind kind = Kind::Function;
  Name name;
  std::vector<Formal> options;  // What a layer's constructor takes.
  std::vector<Formal> inputs;
  Block body;
};

// A declaration that `--set` can override.
struct Setting {
  enum class Kind : std::uint8_t { Axis, Vocab, Labels, Const };
  Kind kind = Kind::Axis;
  Name name;
  std::optional<Expr> value;
};

struct Module {
  std::vector<Name> imports;
  std::vector<Setting> settings;
  std::vector<Routine> routines;
};

// Visits the expression, then everything within it.
void walk(const Expr& expr, const std::function<void(const Expr&)>& visit);

// The names that occur in a piece of syntax, with repeats.
struct Mentions {
  std::vector<Name> read;
  std::vector<Name> written;  // Declared or assigned.
  std::vector<Name> indices;  // Bound by a definition, a reduction or a loop.
  int size = 0;               // Of the syntax, in nodes.
};

Mentions mentions(const Expr& expr);
Mentions mentions(const Statement& statement);
// A name that stands alone in a type counts as written, since a call may bind it.
Mentions mentions(const Routine& routine);

}  // namespace heed::frontend
