// The functions that cannot be written in the language itself.
#include <algorithm>
#include <array>
#include <cmath>

#include "frontend/calls.h"
#include "frontend/expressions.h"
#include "ir/elementwise.h"

namespace heed::frontend {

struct Builtin {
  std::string_view name;
  std::array<std::string_view, 3> formals;  // None if it takes any number of arguments.
  std::size_t required;
  Value (*run)(Context&, const Operands&);
};

namespace {

using ir::Function;
using Fan = Initial::Fan;
using Distribution = Initialiser::Kind;

constexpr auto kReductions = std::to_array<std::pair<std::string_view, Reduction>>({
    {"sum", Reduction::Sum},
    {"mean", Reduction::Mean},
    {"max", Reduction::Max},
    {"min", Reduction::Min},
    {"logsumexp", Reduction::LogSumExp},
    {"argmax", Reduction::Argmax},
});

template <Reduction kKind>
Value reduce_whole(Context& context, const Operands& x) {
  const auto read = kKind == Reduction::Argmax ? as_vector : as_floats;
  const Tensor whole = read(context, x[0]);
  if (whole.dims.empty()) {
    throw unexpected(context, x[0], "a tensor with an axis to reduce")
        .help("a reduction over an index is written `sum(i) x[i]`");
  }
  return {reduce_all(context.space, kKind, whole)};
}

template <Reduction kKind, Function kFunction>
Value extremum(Context& context, const Operands& x) {
  if (x.size() == 1) return reduce_whole<kKind>(context, x);
  return apply(context, kFunction, x, ir::elementwise(kFunction).name);
}

Value where(Context& context, const Operands& x) {
  // Between things that exist only at compile time, such as axes, the choice is made at once.
  if (const auto known = x[0].value.number();
      known && !x[1].value.is<Tensor, Index>() && !x[2].value.is<Tensor, Index>()) {
    return x[*known != 0 ? 1 : 2].value;
  }
  std::optional<Axis> ids;
  for (const Operand& side : {x[1], x[2]}) {
    if (!ids && side.value.is<Tensor>()) ids = side.value.as<Tensor>()->ids;
  }
  if (!ids) return apply(context, Function::Select, x, "where");
  const std::vector<Tensor> all{as_floats(context, x[0]), as_ids(context, x[1], *ids),
                                as_ids(context, x[2], *ids)};
  check_alike(context, all, "where");
  return {map(context.space, Function::Select, all)};
}

Value concatenate(Context& context, const Operands& x) {
  std::vector<Tensor> parts;
  Axes first_lead;
  for (const Operand& operand : x) {
    parts.push_back(as_floats(context, operand));
    Axes lead = parts.back().axes();
    if (!lead.empty() && lead.back().is_length()) {
      throw unexpected(context, operand, "a last axis of fixed size");
    }
    if (!lead.empty()) lead.pop_back();
    if (parts.size() == 1) first_lead = lead;
    if (lead == first_lead) continue;
    throw with_origins(
        error(operand.span(),
              "`concat` joins last axes, so the others must agree, but {} and {} do not",
              parts[0].type(), parts.back().type()),
        first_lead, lead);
  }
  return {concat(context.space, parts)};
}

Value split_sum(Context& context, const Operands& x) {
  const Tensor whole = as_tensor(context, x[0]);
  if (whole.dims.empty() || whole.dims.back().axis.kind != Axis::Kind::Sum) {
    throw unexpected(context, x[0], "a last axis that is a sum, such as [A + B]")
        .help("take a product apart with `a, b = x as [2, A]`");
  }
  Tuple parts;
  for (Tensor& part : split(context.space, whole)) parts.elements.push_back({std::move(part)});
  return {parts};
}

template <int kValue>
Value fill(Context& context, const Operands& x) {
  Axes axes;
  for (const Operand& axis : x) axes.push_back(as_axis(context, axis));
  return {filled(context.space, kValue, axes)};
}

Value drop(Context& context, const Operands& x) {
  const Tensor input = as_floats(context, x[0]);
  const double rate = as_rate(context, x[1], "a dropout rate");
  const bool active = rate > 0 && context.request.mode == Mode::Train;
  return {active ? dropout(context.space, input, rate) : input};
}

Value earlier_steps(Context& context, const Operands& x) {
  const auto loop = std::find_if(context.loops.rbegin(), context.loops.rend(),
                                 [](const Loop& open) { return open.row.has_value(); });
  if (loop == context.loops.rend()) {
    throw error({}, "`past` needs a loop over a length, or a `generate`, around it");
  }
  if (loop->reverse) throw error({}, "`past` cannot be used in a reverse loop");
  return {past(context.space, as_tensor(context, x[0]), *loop->row)};
}

Tensor with_an_axis(Context& context, const Operand& operand) {
  Tensor x = as_tensor(context, operand);
  if (x.dims.empty()) throw unexpected(context, operand, "a tensor with an axis");
  return x;
}

Value scatter_add(Context& context, const Operands& x) {
  with_an_axis(context, x[0]);
  const Tensor values = as_floats(context, x[0]);
  const Tensor ids = as_tensor(context, x[1]);
  const Axes wanted{values.dims[0].axis};
  if (!ids.ids || ids.axes() != wanted) {
    throw with_origins(unexpected(context, x[1], text(wanted) + " of ids"), wanted, ids.axes());
  }
  return {scatter(context.space, values, ids)};
}

Value last(Context& context, const Operands& x) {
  const Tensor whole = with_an_axis(context, x[0]);
  const Index& first = whole.dims[0];
  return {first.is_row() ? end_of(context.space, whole, false)
                         : fix(context.space, whole, first, first.axis.size - 1)};
}

Value loss_against(Context& context, const Operands& x) {
  const Tensor logits = as_vector(context, x[0]);
  if (logits.dims[0].is_row()) throw unexpected(context, x[0], "logits over an axis of fixed size");
  const Tensor id = as_ids(context, x[1], logits.dims[0].axis);
  if (!id.dims.empty()) throw unexpected(context, x[1], "one id");
  const double smoothing = x.size() > 2 ? as_rate(context, x[2], "a smoothing") : 0;
  return {cross_entropy(context.space, logits, id, smoothing)};
}

double finite(const Context& context, const Operand& operand) {
  const double number = as_number(context, operand);
  if (!std::isfinite(number)) throw unexpected(context, operand, "a finite number");
  return number;
}

double at_least(const Context& context, const Operand& operand, double least) {
  const double number = finite(context, operand);
  if (number < least) throw unexpected(context, operand, fmt::format("at least {}", least));
  return number;
}

Value normal(Context& context, const Operands& x) {
  const double mean = x.size() > 1 ? finite(context, x[1]) : 0;
  return {Initial{{Distribution::Normal, mean, at_least(context, x[0], 0)}}};
}

Value uniform(Context& context, const Operands& x) {
  const double low = finite(context, x[0]);
  return {Initial{{Distribution::Uniform, low, at_least(context, x[1], low)}}};
}

// Both families have the variance 2 * gain^2 / fan.
template <Distribution kKind, Fan kFan>
Value scaled(Context& context, const Operands& x) {
  const double deviation = std::sqrt(2.0) * (x.empty() ? 1 : at_least(context, x[0], 0));
  const double bound = std::sqrt(3.0) * deviation;
  return {kKind == Distribution::Normal ? Initial{{kKind, 0, deviation}, kFan}
                                        : Initial{{kKind, -bound, bound}, kFan}};
}

constexpr auto kBuiltins = std::to_array<Builtin>({
    {"sum", {"x"}, 1, reduce_whole<Reduction::Sum>},
    {"mean", {"x"}, 1, reduce_whole<Reduction::Mean>},
    {"logsumexp", {"x"}, 1, reduce_whole<Reduction::LogSumExp>},
    {"argmax", {"x"}, 1, reduce_whole<Reduction::Argmax>},
    {"max", {"a", "b"}, 1, extremum<Reduction::Max, Function::Max>},
    {"min", {"a", "b"}, 1, extremum<Reduction::Min, Function::Min>},
    {"where", {"condition", "a", "b"}, 3, where},
    {"concat", {}, 1, concatenate},
    {"split", {"x"}, 1, split_sum},
    {"zeros", {}, 0, fill<0>},
    {"ones", {}, 0, fill<1>},
    {"dropout", {"x", "rate"}, 2, drop},
    {"past", {"x"}, 1, earlier_steps},
    {"scatter", {"x", "ids"}, 2, scatter_add},
    {"last", {"x"}, 1, last},
    {"cross_entropy", {"logits", "id", "smoothing"}, 2, loss_against},
    {"softmax",
     {"x"},
     1,
     [](Context& context, const Operands& x) -> Value {
       return {softmax(context.space, as_vector(context, x[0]))};
     }},
    {"stop_gradient",
     {"x"},
     1,
     [](Context& context, const Operands& x) {
       return apply(context, Function::Detach, x, "stop_gradient");
     }},
    {"length",
     {"x"},
     1,
     [](Context& context, const Operands& x) -> Value {
       return {with_an_axis(context, x[0]).dims[0].axis};
     }},
    {"position",
     {"index"},
     1,
     [](Context& context, const Operands& x) -> Value {
       return {to_floats(context.space, as_tensor(context, x[0]))};
     }},
    {"normal", {"std", "mean"}, 1, normal},
    {"uniform", {"low", "high"}, 2, uniform},
    {"xavier_normal", {"gain"}, 0, scaled<Distribution::Normal, Fan::InPlusOut>},
    {"xavier_uniform", {"gain"}, 0, scaled<Distribution::Uniform, Fan::InPlusOut>},
    {"kaiming_normal", {"gain"}, 0, scaled<Distribution::Normal, Fan::In>},
    {"kaiming_uniform", {"gain"}, 0, scaled<Distribution::Uniform, Fan::In>},
});

// The arguments in the order of `formals`. Only the last formal of a built-in is ever optional.
Operands in_order(const Context& context, const Expr& call, std::vector<Slot> formals,
                  std::size_t required, const Operands& arguments) {
  for (std::size_t i = required; i < formals.size(); ++i) formals[i].optional = true;
  Operands ordered;
  for (const Operand* argument : match(context, call, {}, formals, arguments)) {
    if (argument != nullptr) ordered.push_back(*argument);
  }
  return ordered;
}

}  // namespace

void declare_builtins(Scope& scope) {
  // The functions before Exp are operators, or have entries above.
  for (const ir::Elementwise& row : ir::elementwise_table()) {
    if (row.function >= Function::Exp) scope.names[std::string(row.name)] = {{row.function}};
  }
  for (const Builtin& builtin : kBuiltins) scope.names[std::string(builtin.name)] = {{&builtin}};
  scope.names["true"] = {{1.0}};
  scope.names["false"] = {{0.0}};
  scope.names["inf"] = {{HUGE_VAL}};
}

Value call_builtin(Context& context, const Expr& call, const Value& callee,
                   const Operands& arguments) {
  std::vector<Slot> formals;
  if (const auto* function = callee.as<Function>()) {
    const ir::Elementwise& row = ir::elementwise(*function);
    formals = {{"x"}, {"y"}, {"z"}};
    formals.resize(row.arity);
    return apply(context, *function, in_order(context, call, formals, row.arity, arguments),
                 row.name);
  }
  const Builtin& builtin = **callee.as<const Builtin*>();
  for (const std::string_view name : builtin.formals) {
    if (!name.empty()) formals.push_back({std::string(name)});
  }
  if (formals.empty()) formals.resize(std::max(arguments.size(), builtin.required), {"x"});
  return builtin.run(context, in_order(context, call, formals, builtin.required, arguments));
}

std::optional<Reduction> reduction_named(std::string_view name) {
  for (const auto& [spelling, kind] : kReductions) {
    if (spelling == name) return kind;
  }
  return std::nullopt;
}

}  // namespace heed::frontend
