// Dispatches on the kind of an expression, and evaluates names, members, lists and reductions.
#include "frontend/expressions.h"

#include "frontend/calls.h"

namespace heed::frontend {
namespace {

using Kind = Expr::Kind;

Value name(Context& context, Scope& scope, const Expr& expr) {
  const Value& value = look_up(context, scope, expr);
  if (const auto* collected = value.as<Collected>()) throw still_collecting(expr, *collected);
  return value;
}

Value member(Context& context, Scope& scope, const Expr& expr) {
  const Operand owner = evaluate(context, scope, expr.operands[0]);
  if (!owner.value.is<Instance*>()) throw unexpected(context, owner, "a layer");
  Scope& members = (*owner.value.as<Instance*>())->members;
  if (members.own(expr.text) != nullptr) return look_up(context, members, expr);
  const std::vector<std::string> names = Scope{.names = members.names}.visible_names();
  throw error(expr.span, "{} has no member `{}`", context.sources.quote(owner.span()), expr.text)
      .note(names.empty() ? "it has none" : "it has " + join(names))
      .help(did_you_mean(expr.text, names));
}

Value tuple(Context& context, Scope& scope, const Expr& expr) {
  Tuple tuple;
  for (const Operand& element : evaluate(context, scope, expr.operands)) {
    if (element.value.is<Tuple>()) throw error(element.span(), "a tuple cannot hold a tuple");
    tuple.elements.push_back(element.value);
  }
  return {tuple};
}

Value vector(Context& context, Scope& scope, const Expr& expr) {
  std::vector<Tensor> parts;
  for (const Operand& element : evaluate(context, scope, expr.operands)) {
    parts.push_back(as_tensor(context, element));
    if (parts.back().has_type_of(parts[0])) continue;
    throw with_origins(unexpected(context, element, parts[0].type() + ", like the first element"),
                       all_axes(parts[0]), all_axes(parts.back()));
  }
  context.locate(expr.span);
  return {stack(context.space, parts, number_axis(std::ssize(parts)))};
}

Value reduction(Context& context, Scope& scope, const Expr& expr) {
  const Reduction kind = *reduction_named(expr.text);
  const Expr& body = expr.operands.back();
  const std::span binders(expr.operands.begin(), expr.operands.end() - 1);
  if (kind == Reduction::Argmax && binders.size() > 1) {
    throw error(binders[1].span, "`argmax` takes one index");
  }
  Scope inner{&scope};
  Space::Binding binding(context.space);
  bind_indices(context, inner, binding, binders, body);

  const bool contracts = kind == Reduction::Sum && body.is_binary("*");
  std::vector<Tensor> factors;
  for (const Operand& factor :
       evaluate(context, inner, contracts ? std::span(body.operands) : std::span(&body, 1))) {
    factors.push_back(as_floats(context, factor));
  }
  context.locate(body.span);
  check_alike(context, factors, "*");
  context.locate(expr.span);
  if (!contracts) return {reduce(context.space, kind, factors[0], binding.indices())};
  return {sum_of_products(context.space, factors[0], factors[1], binding.indices())};
}

Value operation(Context& context, Scope& scope, const Expr& expr) {
  const Operands all = evaluate(context, scope, expr.operands);
  context.locate(expr.span);
  if (expr.kind == Kind::Unary) return unary(context, expr, all[0]);
  if (expr.kind == Kind::Binary) return binary(context, expr, all[0], all[1]);
  return reinterpret(context, all[0], {all.begin() + 1, all.end()});
}

Value dispatch(Context& context, Scope& scope, const Expr& expr) {
  switch (expr.kind) {
    case Kind::Number:
      return {expr.number};
    case Kind::Name:
      return name(context, scope, expr);
    case Kind::Unary:
    case Kind::Binary:
    case Kind::As:
      return operation(context, scope, expr);
    case Kind::Call:
      return call(context, scope, expr);
    case Kind::Subscript:
      return subscript(context, scope, expr);
    case Kind::Member:
      return member(context, scope, expr);
    case Kind::Reduction:
      return reduction(context, scope, expr);
    case Kind::Tuple:
      return tuple(context, scope, expr);
    case Kind::Vector:
      return vector(context, scope, expr);
    case Kind::Binder:
      break;
  }
  throw InternalError("a binder is not an expression");
}

}  // namespace

Operand evaluate(Context& context, Scope& scope, const Expr& expr) {
  const Descent descent(context, expr.span);
  return {dispatch(context, scope, expr), &expr};
}

Operands evaluate(Context& context, Scope& scope, std::span<const Expr> exprs) {
  Operands all;
  for (const Expr& expr : exprs) all.push_back(evaluate(context, scope, expr));
  return all;
}

Diagnostic unknown_name(const Scope& scope, const Name& name) {
  for (const Scope* outer = &scope; outer != nullptr; outer = outer->parent) {
    if (const auto lost = outer->expired.find(name.text); lost != outer->expired.end()) {
      return error(name.span, "`{}` does not outlive its loop", name.text)
          .declared(name.text, lost->second)
          .help("carry it with `var`, or collect every step, as in `x[s] = ...`");
    }
  }
  return error(name.span, "unknown name `{}`", name.text)
      .help(did_you_mean(name.text, scope.visible_names()));
}

const Value& look_up(Context& context, Scope& scope, const Expr& name) {
  const Binding* binding = scope.find(name.text);
  if (binding == nullptr) throw unknown_name(scope, {name.text, name.span});
  if (binding->value.is<Poison>()) throw Poisoned{};
  context.used.insert(binding->where);
  if (const auto* tuple = binding->value.as<Tuple>()) {
    context.space.spend(std::ssize(tuple->elements));
  }
  return binding->value;
}

Diagnostic still_collecting(const Expr& name, const Collected& collected) {
  return error(name.span, "`{0}` is still being collected, so only `{0}[{1}]` can be read",
               name.text, join(collected.indices))
      .help(fmt::format("earlier steps are in `past({}[{}])`", name.text, join(collected.indices)));
}

bool condition(Context& context, Scope& scope, const Expr& expr) {
  const Operand operand = evaluate(context, scope, expr);
  if (const auto number = operand.value.number()) return *number != 0;
  throw unexpected(context, operand, "a condition that is known at compile time")
      .help("choose between values at run time with `where(condition, a, b)`");
}

}  // namespace heed::frontend
