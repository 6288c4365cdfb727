// Index variables: finds what they range over, and evaluates subscripts.
#include <algorithm>
#include <cmath>
#include <set>

#include "frontend/expressions.h"
#include "frontend/limits.h"

namespace heed::frontend {
namespace {

using Kind = Expr::Kind;

bool is_sum(const Expr& expr) { return expr.is_binary("+") || expr.is_binary("-"); }

// The terms that a chain of `+` and `-` adds, from the left.
std::vector<const Expr*> added_terms(const Expr& expr) {
  if (!is_sum(expr)) return {&expr};
  std::vector<const Expr*> terms = added_terms(expr.operands[0]);
  if (expr.is_binary("+")) {
    for (const Expr* term : added_terms(expr.operands[1])) terms.push_back(term);
  }
  return terms;
}

// Finds an index's range from the first tensor that it subscripts.
class RangeFinder {
 public:
  RangeFinder(Context& context, Scope& scope, const Expr& body, std::set<std::string> unbound)
      : context_(context), scope_(scope), body_(body), unbound_(std::move(unbound)) {
    for (const Name& inner : context.mentions(body).indices) unbound_.insert(inner.text);
  }

  // Tensors with names come first, since finding the axes of others means evaluating them twice.
  std::optional<Axis> find(const std::string& index) {
    std::optional<Axis> range;
    for (const bool window : {false, true}) {
      for (const bool named_only : {true, false}) {
        walk(body_, [&](const Expr& expr) {
          if (range || expr.kind != Kind::Subscript) return;
          for (std::size_t i = 1; i < expr.operands.size() && !range; ++i) {
            const Expr& subscript = expr.operands[i];
            if (!(window ? *added_terms(subscript)[0] : subscript).is_name(index)) continue;
            range = axis_of(expr.operands[0], i - 1, named_only);
            if (window && range && !range->is_length()) range.reset();
          }
        });
      }
    }
    return range;
  }

 private:
  std::optional<Axis> axis_of(const Expr& base, std::size_t place, bool named_only) {
    if (base.kind == Kind::Subscript) {
      const Expr& inner = base.operands[0];
      if (auto axis = axis_of(inner, place + base.operands.size() - 1, named_only)) return axis;
    }
    if (named_only && base.kind != Kind::Name) return std::nullopt;
    const auto is_unbound = [&](const Name& name) { return unbound_.contains(name.text); };
    if (std::ranges::any_of(context_.mentions(base).read, is_unbound)) return std::nullopt;

    const Value value = base.kind == Kind::Name ? look_up(context_, scope_, base) : rehearse(base);
    if (const auto* stack = value.as<Stack>(); stack != nullptr && place == 0) return stack->axis;
    const Tensor* tensor = value.as<Tensor>();
    if (const auto* collected = value.as<Collected>()) {
      tensor = &collected->part;
      place -= collected->indices.size();
    }
    if (tensor == nullptr || place >= tensor->dims.size()) return std::nullopt;
    return tensor->dims[place].axis;
  }

  // Evaluates for the type alone. The nodes that it makes go unused.
  Value rehearse(const Expr& expr) {
    const bool outer = std::exchange(context_.rehearsing, true);
    Value value = evaluate(context_, scope_, expr).value;
    context_.rehearsing = outer;
    return value;
  }

  Context& context_;
  Scope& scope_;
  const Expr& body_;
  std::set<std::string> unbound_;
};

// A subscript such as `s + k - 1`: an index over the sequence, plus an offset that is a known
// number for each value of some static indices.
struct Window {
  std::string anchor;
  Index index;
  std::map<std::string, Index> offsets;
};

std::optional<Window> as_window(Context& context, Scope& scope, const Expr& expr,
                                const Axis& axis) {
  if (!is_sum(expr) || !axis.is_length() || axis.until) return std::nullopt;
  const std::vector<const Expr*> terms = added_terms(expr);
  Window window;
  for (const Name& name : context.mentions(expr).read) {
    const Binding* binding = scope.find(name.text);
    if (binding == nullptr) return std::nullopt;
    const auto* index = binding->value.as<Index>();
    if (index == nullptr) {
      if (!binding->value.number() && !binding->value.is<ir::Function>()) return std::nullopt;
    } else if (!index->is_row()) {
      window.offsets.emplace(name.text, *index);
    } else if (window.anchor.empty() && index->axis == axis &&
               std::ranges::any_of(terms, [&](auto* term) { return term->is_name(name.text); })) {
      window.anchor = name.text;
      window.index = *index;
    } else {
      return std::nullopt;
    }
  }
  return window.anchor.empty() ? std::nullopt : std::optional(window);
}

Tensor read_window(Context& context, Scope& scope, const Expr& expr, const Tensor& x,
                   Window window) {
  Scope fixed{&scope};
  if (window.offsets.empty()) {
    fixed.names[window.anchor] = {{0.0}};
    const double offset = as_number(context, evaluate(context, fixed, expr));
    if (offset != std::floor(offset) || std::abs(offset) > kMaxUnroll) {
      throw error(expr.span, "an offset is a whole number from -{0} to {0}, but this is {1}",
                  kMaxUnroll, offset);
    }
    context.locate(expr.span);
    const Tensor shifted = shift(context.space, x, static_cast<std::int64_t>(offset));
    return at(context.space, shifted, {window.index});
  }
  const auto offset = window.offsets.extract(window.offsets.begin());
  return unroll(context.space, offset.mapped(), [&](std::int64_t value) {
    fixed.names[offset.key()] = {{static_cast<double>(value)}};
    const Tensor part = read_window(context, fixed, expr, x, window);
    return fix(context.space, part, offset.mapped(), value);
  });
}

// x at one place along its first axis, given as a number or computed.
Tensor read_place(Context& context, const Tensor& x, const Operand& place) {
  const Axis& axis = x.dims[0].axis;
  if (place.value.is<Axis>() && place.expr->kind == Kind::Name) {
    throw unexpected(context, place, "an index");
  }
  if (const auto number = place.value.number()) {
    if (!axis.is_length()) return fix(context.space, x, x.dims[0], as_place(context, place, axis));
    if (*number == 0) return end_of(context.space, x, true);
    if (*number < 0 || *number != std::floor(*number)) {
      throw unexpected(context, place, "a position, counted from 0")
          .help("the last element of a sequence is `last(x)`");
    }
  }
  Tensor subscript = as_tensor(context, place);
  if (!subscript.dims.empty()) {
    throw unexpected(context, place, "one subscript")
        .help("use an index, as in `y[s] = x[ids[s]]`");
  }
  if (subscript.ids && axis.is_length()) throw unexpected(context, place, "a position");
  if (subscript.ids) subscript = as_ids(context, place, axis);
  return axis.is_length() ? pick(context.space, x, subscript) : gather(context.space, x, subscript);
}

Tensor read(Context& context, Scope& scope, Tensor x, std::span<const Expr> subscripts) {
  const Span whole = context.here;
  // Neighbouring indices are applied at once, so that a transpose needs no index to go through.
  Indices pending;
  const auto settled = [&] {
    return pending.empty() ? x : at(context.space, x, std::exchange(pending, {}));
  };
  for (const Expr& expr : subscripts) {
    const Axis axis = x.dims[pending.size()].axis;
    if (const auto window = as_window(context, scope, expr, axis)) {
      x = read_window(context, scope, expr, settled(), *window);
      continue;
    }
    if (expr.kind == Kind::Name && scope.find(expr.text) == nullptr) {
      throw error(expr.span, "the index `{}` is not bound", expr.text)
          .help(fmt::format("bind it with `y[{0}] = ...`, `sum({0}) ...` or `for {0} in {1}`",
                            expr.text, axis.text()));
    }
    const Operand place = evaluate(context, scope, expr);
    context.locate(whole);
    const auto* index = place.value.as<Index>();
    if (index == nullptr) {
      x = read_place(context, settled(), place);
    } else if (index->axis == axis) {
      pending.push_back(*index);
    } else {
      throw with_origins(unexpected(context, place, "an index over " + axis.text()), {axis},
                         {index->axis})
          .help(fmt::format("to use it as a plain number, write `position({})`", expr.text));
    }
  }
  return settled();
}

// Of a stack or a tuple.
Value element(Context& context, const Value& whole, const Operand& place) {
  if (const auto* tuple = whole.as<Tuple>()) {
    return tuple->elements[as_place(context, place, number_axis(std::ssize(tuple->elements)))];
  }
  if (place.value.is<Index>()) {
    throw error(place.span(), "the layers of a stack are chosen at compile time")
        .help("go through them with a `for` loop");
  }
  const Stack& stack = *whole.as<Stack>();
  return {stack.layers[as_place(context, place, stack.axis)]};
}

}  // namespace

void check_new_index(Scope& scope, const Name& name) {
  const Binding* outer = scope.find(name.text);
  if (outer == nullptr || outer->role != Binding::Role::Index) return;
  throw error(name.span, "`{}` is already an index here", name.text)
      .declared(name.text, outer->where)
      .help("give this one another name");
}

void bind_indices(Context& context, Scope& scope, Space::Binding& binding,
                  std::span<const Expr> binders, const Expr& body) {
  std::set<std::string> unbound;
  for (const Expr& binder : binders) unbound.insert(binder.text);
  for (const Expr& binder : binders) {
    check_new_index(scope, {binder.text, binder.span});
    const std::optional<Axis> range =
        binder.operands.empty() ? RangeFinder(context, scope, body, unbound).find(binder.text)
                                : as_axis(context, evaluate(context, scope, binder.operands[0]));
    if (!range) {
      throw error(binder.span, "cannot tell what `{}` ranges over", binder.text)
          .help(fmt::format("subscript a tensor with it, or write `{} in AXIS`", binder.text));
    }
    const Index index = context.space.fresh(*range, {}, binder.text);
    binding.add(index);
    scope.names[binder.text] = {{index}, binder.span, Binding::Role::Index};
    unbound.erase(binder.text);
    context.locate(binder.span);
    check_limits(binding.indices());
  }
}

Value subscript(Context& context, Scope& scope, const Expr& expr) {
  const Expr& base = expr.operands[0];
  std::span subscripts = std::span(expr.operands).subspan(1);
  Operand whole = base.kind == Kind::Name ? Operand{look_up(context, scope, base), &base}
                                          : evaluate(context, scope, base);
  const bool is_list = whole.value.is<Stack, Tuple>();
  if (is_list && subscripts.size() == 1) {
    return element(context, whole.value, evaluate(context, scope, subscripts[0]));
  }
  if (const auto* collected = whole.value.as<Collected>()) {
    const std::size_t count = collected->indices.size();
    if (subscripts.size() < count ||
        !std::ranges::equal(subscripts.first(count), collected->indices, &Expr::is_name)) {
      throw still_collecting(base, *collected);
    }
    subscripts = subscripts.subspan(count);
    whole.value = {Tensor(collected->part)};
  }
  context.locate(expr.span);
  const Tensor x = as_tensor(context, whole);
  if (subscripts.size() > x.dims.size()) {
    throw error(subscripts[x.dims.size()].span, "{} is {}, so it cannot take {}",
                context.sources.quote(base.span), x.type(),
                counted(subscripts.size(), "subscript", "subscripts"));
  }
  return {read(context, scope, x, subscripts)};
}

}  // namespace heed::frontend
