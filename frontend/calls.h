// Calls of functions and layers, which are inlined.
#pragma once

#include <string>
#include <vector>

#include "frontend/operands.h"

namespace heed::frontend {

Value call(Context& context, Scope& scope, const Expr& expr);

// A place for an argument.
struct Slot {
  std::string name;
  bool optional = false;
};

// The argument for each slot, by position or by name; null where an optional one is left out.
// `declared` is where the callee is.
std::vector<const Operand*> match(const Context& context, const Expr& call, Span declared,
                                  const std::vector<Slot>& slots, const Operands& arguments);

// Binds the formals in `scope`, checking their types and binding the axes that those leave open.
void bind_formals(Context& context, Scope& scope, const std::vector<Formal>& formals,
                  const Expr& call, Span declared, const Operands& arguments, Binding::Role role);

// The frame for `call`. Throws if calls are nested too deeply.
Frame frame_for(Context& context, const Expr& call, const Routine& routine, std::string path);

// Runs the body of the routine in hand, and gives what it returns.
Value run_body(Context& context, Scope& scope);

// Whether this axis of a type is a new name, which stands for whatever the argument has there.
bool is_open_axis(Scope& scope, const Expr& axis);

}  // namespace heed::frontend
