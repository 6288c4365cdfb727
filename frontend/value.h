// What an expression can evaluate to at compile time, and the scopes that name such values.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "frontend/frontend.h"
#include "frontend/syntax.h"
#include "frontend/tensor.h"

namespace heed::frontend {

struct Builtin;
struct Instance;
struct Value;

// What a statement with an error left behind. Reading it fails without a second message.
struct Poison {};

struct Tuple {
  std::vector<Value> elements;
};

struct Stack {
  Axis axis;
  std::vector<Instance*> layers;
};

// An initialiser whose spread may still have to be divided by the root of its parameter's fan.
struct Initial {
  enum class Fan : std::uint8_t { None, In, InPlusOut };
  Initialiser distribution;
  Fan fan = Fan::None;
};

// Within the loops over `indices`: this step's part of a tensor that they collect.
struct Collected {
  std::vector<std::string> indices;
  Tensor part;
};

struct Value {
  std::variant<Poison, double, Axis, Index, Tensor, Collected, Tuple, Initial, ir::Function,
               const Builtin*, const Routine*, Instance*, Stack>
      held;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  template <class... T>
  bool is() const {
    return (std::holds_alternative<T>(held) || ...);
  }
  bool is_code() const { return is<ir::Function, const Builtin*, const Routine*>(); }
  // A number, or the size of a static axis.
  std::optional<double> number() const;
  // As in "`x` is ...".
  std::string describe() const;
};

struct Binding {
  enum class Role : std::uint8_t { Local, Var, Fixed, Index };
  Value value;
  Span where;
  Role role = Role::Fixed;
};

struct Scope {
  Scope* parent = nullptr;
  bool is_loop = false;
  std::map<std::string, Binding> names;
  std::map<std::string, Span> expired;  // The locals of its finished loops, to explain their loss.

  Binding* own(const std::string& name);
  Binding* find(const std::string& name);
  std::vector<std::string> visible_names() const;
};

// A constructed layer.
struct Instance {
  const Routine* layer = nullptr;
  std::string path;  // Ends with a dot.
  Span origin;
  Scope options;
  Scope members;
  // The statements that construction has run, and for an `if`, the truth of its condition.
  std::map<const Statement*, bool> settled;
};

}  // namespace heed::frontend
