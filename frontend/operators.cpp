// The meaning of each operator, on numbers, axes and tensors.
#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/expressions.h"
#include "frontend/limits.h"
#include "ir/elementwise.h"

namespace heed::frontend {
namespace {

using ir::Function;

struct Operator {
  std::string_view symbol;
  Function function;
  bool compares = false;
  bool swapped = false;
  bool negated = false;
};

constexpr auto kOperators = std::to_array<Operator>({
    {"+", Function::Add},
    {"-", Function::Sub},
    {"*", Function::Mul},
    {"/", Function::Div},
    {"%", Function::Remainder},
    {"^", Function::Pow},
    {"<", Function::Less, true},
    {"<=", Function::LessEqual, true},
    {">", Function::Less, true, true},
    {">=", Function::LessEqual, true, true},
    {"==", Function::Equal, true},
    {"!=", Function::Equal, true, false, true},
});

// Builds the operators that take several elementwise functions.
class Formula {
 public:
  Formula(Context& context, const Expr& expr) : context_(context), expr_(expr) {}

  Operand operator()(double number) const { return {{number}, &expr_}; }
  Operand operator()(Function function, const Operands& operands) const {
    return {apply(context_, function, operands, expr_.text), &expr_};
  }
  Operand negation(const Operand& x) const { return (*this)(Function::Equal, {x, (*this)(0)}); }

 private:
  Context& context_;
  const Expr& expr_;
};

std::optional<Axis> static_axis(const Value& value) {
  const auto size = value.number();
  if (!size || *size < 1 || *size > kMaxAxisSize || *size != std::floor(*size)) return std::nullopt;
  return value.is<Axis>() ? *value.as<Axis>() : number_axis(static_cast<std::int64_t>(*size));
}

// A sum, product or exact quotient with an axis in it is an axis, which still reads as a number.
std::optional<Axis> axis_arithmetic(const Expr& expr, const Value& left, const Value& right) {
  const auto a = static_axis(left);
  const auto b = static_axis(right);
  if (!a || !b || (!left.is<Axis>() && !right.is<Axis>())) return std::nullopt;
  if (expr.text == "+" && a->size + b->size <= kMaxAxisSize) {
    return combine(Axis::Kind::Sum, *a, *b);
  }
  if (expr.text == "*" && a->size * b->size <= kMaxAxisSize) {
    return combine(Axis::Kind::Product, *a, *b);
  }
  if (expr.text == "/" && left.is<Axis>() && a->size % b->size == 0) {
    return combine(Axis::Kind::Quotient, *a, *b);
  }
  return std::nullopt;
}

Value product(Context& context, const Operand& left, const Operand& right) {
  const Tensor a = as_floats(context, left);
  const Tensor b = as_floats(context, right);
  if (a.dims.empty() || b.dims.empty()) {
    throw unexpected(context, a.dims.empty() ? left : right, "a tensor with an axis to sum over")
        .help("multiply by a scalar with `*`");
  }
  const Axis& inner = a.dims.back().axis;
  if (inner != b.dims[0].axis) {
    throw with_origins(
        error({}, "`@` joins the last axis of {} to the first of {}, but they differ", a.type(),
              b.type()),
        {inner}, {b.dims[0].axis});
  }
  return {matmul(context.space, a, b)};
}

// Ids can be compared with numbers, and with ids of the same axis.
void compare_ids_as_floats(Context& context, Operands& sides) {
  std::optional<Axis> axis;
  for (Operand& side : sides) {
    const auto* tensor = side.value.as<Tensor>();
    if (tensor == nullptr || !tensor->ids) continue;
    if (!axis) axis = tensor->ids;
    side.value = {to_floats(context.space, as_ids(context, side, *axis))};
  }
}

// Products are exact for a negative base, and cheaper than a general power.
std::optional<Operand> small_power(const Formula& formula, const Operand& base, double exponent) {
  if (exponent == 0.5) return formula(Function::Sqrt, {base});
  if (exponent != 2 && exponent != 3) return std::nullopt;
  const Operand square = formula(Function::Mul, {base, base});
  return exponent == 2 ? square : formula(Function::Mul, {square, base});
}

}  // namespace

Value apply(Context& context, Function function, const Operands& operands, std::string_view what) {
  std::vector<double> numbers;
  for (const Operand& operand : operands) {
    if (const auto number = operand.value.number()) numbers.push_back(*number);
  }
  if (numbers.size() == operands.size()) {
    const double result = ir::elementwise(function).value(numbers.data());
    if (std::isnan(result)) throw error({}, "this has no value: the result is not a number");
    return {result};
  }
  std::vector<Tensor> tensors;
  for (const Operand& operand : operands) tensors.push_back(as_floats(context, operand));
  check_alike(context, tensors, what);
  return {map(context.space, function, std::move(tensors))};
}

Value unary(Context& context, const Expr& expr, const Operand& operand) {
  const Formula formula(context, expr);
  return (expr.text == "-" ? formula(Function::Neg, {operand}) : formula.negation(operand)).value;
}

Value binary(Context& context, const Expr& expr, const Operand& left, const Operand& right) {
  const Formula formula(context, expr);
  if (expr.text == "@") return product(context, left, right);
  if (const auto axis = axis_arithmetic(expr, left.value, right.value)) return {*axis};
  if (expr.text == "and" || expr.text == "or") {
    const Function both = expr.text == "and" ? Function::Max : Function::Min;
    return formula.negation(formula(both, {formula.negation(left), formula.negation(right)})).value;
  }
  if (expr.text == "^" && right.value.is<double>()) {
    if (auto power = small_power(formula, left, *right.value.as<double>())) return power->value;
  }
  const Operator& op = *std::ranges::find(kOperators, expr.text, &Operator::symbol);
  Operands sides{left, right};
  if (op.compares) compare_ids_as_floats(context, sides);
  if (op.swapped) std::swap(sides[0], sides[1]);
  const Operand result = formula(op.function, sides);
  return (op.negated ? formula.negation(result) : result).value;
}

Value reinterpret(Context& context, const Operand& operand, const Operands& axes) {
  const Tensor x = as_tensor(context, operand);
  const Axes from = x.axes();
  Axes to;
  for (const Operand& axis : axes) to.push_back(as_axis(context, axis));
  const auto cannot = [&](std::string_view why) {
    return error({}, "cannot read {} as {}: {}", text(from), text(to), why);
  };

  const auto lengths = std::ranges::count_if(from, &Axis::is_length);
  if (std::ranges::count_if(to, &Axis::is_length) != lengths ||
      !std::all_of(from.begin(), from.begin() + lengths, std::mem_fn(&Axis::is_length)) ||
      !std::equal(from.begin(), from.begin() + lengths, to.begin())) {
    throw cannot("lengths must come first, and stay as they are");
  }
  const std::int64_t before = ir::element_count(shape(from));
  const std::int64_t after = ir::element_count(shape(to));
  if (before != after) {
    throw with_origins(cannot(fmt::format("they have {} and {} elements", before, after)), from,
                       to);
  }
  if (reordered(from, to)) {
    throw cannot("the parts are in another order")
        .help("`as` moves no element; transpose with indices, as in `y[j, i] = x[i, j]`");
  }
  return {reshape(context.space, x, {to.begin() + lengths, to.end()})};
}

}  // namespace heed::frontend
