// Reads values as the kind of thing that their place needs, or says why they are not.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontend/context.h"

namespace heed::frontend {

// A value, with the expression to blame for it.
struct Operand {
  Value value;
  const Expr* expr = nullptr;

  Span span() const { return expr->span; }
};

using Operands = std::vector<Operand>;

// "expected WHAT, but `x` is ..."
Diagnostic unexpected(const Context& context, const Operand& operand, std::string_view what);

// Known at compile time.
double as_number(const Context& context, const Operand& operand);
// From 0 to 1; `what` names it for the message.
double as_rate(const Context& context, const Operand& operand, std::string_view what);
// From 0 to below the size of `axis`.
std::int64_t as_place(const Context& context, const Operand& operand, const Axis& axis);
Axis as_axis(const Context& context, const Operand& operand);
Axis as_static_axis(const Context& context, const Operand& operand);
// Numbers, axes and indices become scalars.
Tensor as_tensor(Context& context, const Operand& operand);
Tensor as_floats(Context& context, const Operand& operand);
// Floats with exactly one axis.
Tensor as_vector(Context& context, const Operand& operand);
// Ids of `axis`, or a number that is one.
Tensor as_ids(Context& context, const Operand& operand, const Axis& axis);

// Adds a note on the origin of each name that only one of the two sides has.
Diagnostic with_origins(Diagnostic diagnostic, const Axes& a, const Axes& b);
// Its axes, and the one that its ids count.
Axes all_axes(const Tensor& x);
// Throws unless the tensors have the same axes, or are scalars. `what` is the operation.
void check_alike(const Context& context, const std::vector<Tensor>& tensors, std::string_view what);

}  // namespace heed::frontend
