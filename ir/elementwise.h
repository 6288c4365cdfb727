// The table of elementwise functions: one row holds all that the compiler knows about one.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "ir/arithmetic.h"
#include "ir/graph.h"

namespace heed::ir {

class Builder;

// Asks for the gradient of `x[operand]`, where `y = f(x...)` has the gradient `g`.
struct Partial {
  int operand = 0;
  std::span<const Value> x;
  Value y = 0;
  Value g = 0;
};

struct Elementwise {
  Function function;
  std::string_view name;
  int arity;
  double (*value)(const double* x);
  Real (*code)(const Real* x);
  Value (*derivative)(Builder&, const Partial&);  // Null if no gradient passes.
};

std::span<const Elementwise> elementwise_table();
const Elementwise& elementwise(Function function);

inline constexpr double kLargestId = 1 << 30;

// What op::Convert computes. F32 is left in double, for the interpreter.
double convert(double x, Element element);

}  // namespace heed::ir
