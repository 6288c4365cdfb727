// Matches arguments to formals, checks their types, and runs the callee.
#include "frontend/calls.h"

#include <algorithm>

#include "frontend/expressions.h"
#include "frontend/limits.h"
#include "frontend/statements.h"

namespace heed::frontend {
namespace {

std::string callee_of(const Context& context, const Expr& call) {
  return context.sources.quote(call.operands[0].span);
}

Diagnostic blame_callee(const Context& context, const Diagnostic& diagnostic, const Expr& call,
                        Span declared) {
  if (!declared.known()) return diagnostic;
  return diagnostic.note(callee_of(context, call) + " is declared", declared);
}

// The type as a tensor with no node. An open axis is bound to `actual`'s, if that has one.
Tensor expected_type(Context& context, Scope& scope, const TypeSyntax& type, const Tensor& actual) {
  const auto resolve = [&](const Expr& axis, const std::optional<Axis>& found) {
    if (is_open_axis(scope, axis)) {
      scope.names[axis.text] = {{found.value_or(Axis{Axis::Kind::Named, 1, axis.text})}, axis.span};
    }
    return as_axis(context, evaluate(context, scope, axis));
  };
  Tensor expected;
  const bool same_rank = actual.dims.size() == type.axes.size();
  for (std::size_t i = 0; i < type.axes.size(); ++i) {
    expected.dims.push_back(
        {resolve(type.axes[i], same_rank ? std::optional(actual.dims[i].axis) : std::nullopt)});
  }
  if (type.ids) expected.ids = resolve(*type.ids, actual.ids);
  return expected;
}

std::string advice_for(const Operand& argument, const Tensor& expected, const Tensor& actual) {
  if (actual.ids && !expected.ids) return "look ids up in an `Embedding`";
  const Expr& expr = *argument.expr;
  if (expr.kind == Expr::Kind::Call && expr.operands[0].is_name("concat") &&
      reordered(expected.axes(), actual.axes())) {
    return fmt::format("{} the arguments of `concat`",
                       expr.operands.size() == 3 ? "swap" : "reorder");
  }
  if (!actual.dims.empty() && actual.ids == expected.ids &&
      axes({actual.dims.begin() + 1, actual.dims.end()}) == expected.axes()) {
    return "apply it to one element at a time, as in `y[i] = f(x[i])`";
  }
  return {};
}

Value conform(Context& context, Scope& scope, const TypeSyntax& type, const Operand& argument,
              const Expr& call, Span declared) {
  const Tensor actual = as_tensor(context, argument);
  const bool ids_are_open = type.ids && is_open_axis(scope, *type.ids);
  const Tensor expected = expected_type(context, scope, type, actual);
  if (actual.has_type_of(expected)) return {actual};
  // A position, or a number, may stand for an id.
  if (expected.ids && !ids_are_open && expected.dims.empty() && !actual.ids &&
      actual.dims.empty()) {
    if (argument.value.number()) as_place(context, argument, *expected.ids);
    return {to_ids(context.space, actual, expected.ids)};
  }
  const Diagnostic mismatch = error(argument.span(), "{} takes {}, but this is {}",
                                    callee_of(context, call), expected.type(), actual.type());
  throw with_origins(blame_callee(context, mismatch, call, declared), all_axes(expected),
                     all_axes(actual))
      .help(advice_for(argument, expected, actual));
}

Value invoke(Context& context, const Expr& call, const Routine& routine, Instance* instance,
             const Operands& arguments) {
  const bool is_layer = instance != nullptr;
  Scope scope{is_layer ? &instance->members : &context.home(routine)};
  bind_formals(context, scope, routine.inputs, call,
               is_layer ? instance->origin : routine.name.span, arguments, Binding::Role::Local);
  const std::string outer = context.frames.empty() ? "" : context.frame().path;
  Frame frame = frame_for(context, call, routine,
                          is_layer ? instance->path : outer + routine.name.text + ".");
  frame.instance = instance;
  const Pushed pushed(context.frames, std::move(frame));
  return run_body(context, scope);
}

}  // namespace

bool is_open_axis(Scope& scope, const Expr& axis) {
  if (axis.kind != Expr::Kind::Name) return false;
  const Binding* binding = scope.find(axis.text);
  return binding == nullptr || binding->value.is_code();
}

std::vector<const Operand*> match(const Context& context, const Expr& call, Span declared,
                                  const std::vector<Slot>& slots, const Operands& arguments) {
  std::vector<std::string> names;
  names.reserve(slots.size());
  for (const Slot& slot : slots) names.push_back(slot.name);
  const std::string callee = callee_of(context, call);
  const auto refuse = [&](const Diagnostic& diagnostic) {
    return blame_callee(context, diagnostic.note(fmt::format("it takes ({})", join(names))), call,
                        declared);
  };

  std::vector<const Operand*> matched(slots.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Name& keyword = arguments[i].expr->keyword;
    std::size_t place = i;
    if (!keyword.text.empty()) {
      place = std::ranges::find(names, keyword.text) - names.begin();
      if (place == names.size()) {
        throw refuse(error(keyword.span, "{} has no argument `{}`", callee, keyword.text))
            .help(did_you_mean(keyword.text, names));
      }
    } else if (place >= names.size()) {
      throw refuse(error(arguments[i].span(), "{} is given {}, which is too many", callee,
                         counted(arguments.size(), "argument", "arguments")));
    }
    if (matched[place] != nullptr) {
      throw refuse(error(arguments[i].span(), "{} is given `{}` twice", callee, names[place]));
    }
    matched[place] = &arguments[i];
  }
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (matched[i] != nullptr || slots[i].optional) continue;
    throw refuse(error(call.span, "{} is not given its argument `{}`", callee, names[i]));
  }
  return matched;
}

void bind_formals(Context& context, Scope& scope, const std::vector<Formal>& formals,
                  const Expr& call, Span declared, const Operands& arguments, Binding::Role role) {
  std::vector<Slot> slots;
  slots.reserve(formals.size());
  for (const Formal& formal : formals)
    slots.push_back({formal.name.text, formal.fallback.has_value()});
  const std::vector<const Operand*> matched = match(context, call, declared, slots, arguments);
  for (std::size_t i = 0; i < formals.size(); ++i) {
    const Formal& formal = formals[i];
    const Operand argument =
        matched[i] != nullptr ? *matched[i] : evaluate(context, scope, *formal.fallback);
    context.locate(call.span);
    const Value value = formal.type
                            ? conform(context, scope, *formal.type, argument, call, declared)
                            : argument.value;
    declare(scope, formal.name, value, role);
  }
}

Frame frame_for(Context& context, const Expr& call, const Routine& routine, std::string path) {
  if (context.frames.size() >= kMaxCallDepth) {
    throw error(call.span, "calls are nested more than {} deep", kMaxCallDepth)
        .help("calls are written out at compile time, so a recursion must end by then")
        .fatal();
  }
  return {&routine, callee_of(context, call), call.span, std::move(path)};
}

Value run_body(Context& context, Scope& scope) {
  const Routine& routine = *context.frame().routine;
  execute(context, scope, routine.body);
  if (!context.frame().returned) {
    context.unless_failed();
    throw error(routine.name.span, "`{}` ends without a `return`", routine.name.text);
  }
  if (context.frame().returned->is<Poison>()) throw Poisoned{};
  return *context.frame().returned;
}

Value call(Context& context, Scope& scope, const Expr& expr) {
  const Operand callee = evaluate(context, scope, expr.operands[0]);
  const Routine* const* routine = callee.value.as<const Routine*>();
  if (routine != nullptr && (*routine)->kind == Routine::Kind::Layer) {
    throw error(expr.span, "a layer's constructor must be the whole right side of a binding")
        .help(fmt::format("write `name = {}(...)` first, then call or pass `name`",
                          (*routine)->name.text));
  }
  const bool is_function = routine != nullptr && (*routine)->kind == Routine::Kind::Function;
  if (!is_function && !callee.value.is<ir::Function, const Builtin*, Instance*>()) {
    throw unexpected(context, callee, "a function or a layer")
        .help(callee.value.is<Tensor>() ? "subscripts go in square brackets" : "");
  }
  const Operands arguments = evaluate(context, scope, std::span(expr.operands).subspan(1));
  context.locate(expr.span);
  if (is_function) return invoke(context, expr, **routine, nullptr, arguments);
  if (Instance* const* instance = callee.value.as<Instance*>()) {
    return invoke(context, expr, *(*instance)->layer, *instance, arguments);
  }
  return call_builtin(context, expr, callee.value, arguments);
}

}  // namespace heed::frontend
