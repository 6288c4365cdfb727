// Evaluates expressions. Every function here throws a Diagnostic for a mistake in the spec.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "frontend/algebra.h"
#include "frontend/operands.h"

namespace heed::frontend {

Operand evaluate(Context& context, Scope& scope, const Expr& expr);
Operands evaluate(Context& context, Scope& scope, std::span<const Expr> exprs);
// The value of a name, even if a loop is still collecting it.
const Value& look_up(Context& context, Scope& scope, const Expr& name);
Diagnostic unknown_name(const Scope& scope, const Name& name);
Diagnostic still_collecting(const Expr& name, const Collected& collected);
// Of an `if`.
bool condition(Context& context, Scope& scope, const Expr& expr);

// operators.cpp

// Elementwise; folded if all the operands are numbers. `what` names the operation in messages.
Value apply(Context& context, ir::Function function, const Operands& operands,
            std::string_view what);
Value unary(Context& context, const Expr& expr, const Operand& operand);
Value binary(Context& context, const Expr& expr, const Operand& left, const Operand& right);
Value reinterpret(Context& context, const Operand& operand, const Operands& axes);

// indexing.cpp

// Binds an index for each binder, in `scope`. One with no range takes it from a subscript in
// `body`.
void bind_indices(Context& context, Scope& scope, Space::Binding& binding,
                  std::span<const Expr> binders, const Expr& body);
// Throws if a new index would hide another.
void check_new_index(Scope& scope, const Name& name);
Value subscript(Context& context, Scope& scope, const Expr& expr);

// builtins.cpp

void declare_builtins(Scope& scope);
Value call_builtin(Context& context, const Expr& call, const Value& callee,
                   const Operands& arguments);
std::optional<Reduction> reduction_named(std::string_view name);

}  // namespace heed::frontend
