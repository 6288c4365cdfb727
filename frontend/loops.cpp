// Loops. One over a length becomes a recurrence; one over a static axis is written out.
#include <algorithm>

#include "frontend/expressions.h"
#include "frontend/statements.h"

namespace heed::frontend {
namespace {

using Role = Binding::Role;

// The `var`s from outside the loop that it assigns.
std::vector<Binding*> carried_by(Context& context, Scope& scope, const Statement& loop) {
  std::vector<Binding*> vars;
  std::set<Span> found;
  for (const Name& name : context.mentions(loop).written) {
    Binding* binding = scope.find(name.text);
    if (binding == nullptr || binding->role != Role::Var) continue;
    context.carried.insert(binding->where);
    if (found.insert(binding->where).second) vars.push_back(binding);
  }
  return vars;
}

// A `var` while its loop is open.
class Carry {
 public:
  // The carry has every index that is bound around it, since its next value may vary with any.
  Carry(Context& context, Binding& var, const Loop& loop)
      : space_(context.space), var_(var), loop_(loop), initial_(*var.value.as<Tensor>()) {
    state_ = cover(space_, at(space_, initial_, {}), statics(space_.bound()));
    state_.node =
        space_.build.open_carry(state_.node, loop.row->id, loop.reverse, rows(space_.bound()));
    state_.probabilities = false;
    space_.build.name(state_.node, context.frame().path + context.vars[var.where]);
    var.value = {state_};
  }

  // Leaves the `var` with its value after the last step.
  void close() {
    const Tensor next = *var_.value.as<Tensor>();
    if (next.node == state_.node && next.dims == state_.dims) {
      var_.value = {initial_};
      return;
    }
    Tensor final_value = state_;
    final_value.node = arrange(space_, at(space_, next, state_.dims), state_.features);
    space_.build.close_carry(state_.node, final_value.node);
    final_value.node = space_.build.last(final_value.node, loop_.row->id, loop_.reverse);
    var_.value = {final_value};
  }

 private:
  Space& space_;
  Binding& var_;
  const Loop& loop_;
  Tensor initial_;
  Tensor state_;
};

// Passes on what the scope of a finished step knows about its names.
void expire(const Scope& step, Scope& outside) {
  for (const auto& [name, binding] : step.names) {
    outside.expired[name] = binding.where;
    if (binding.value.is<Poison>() && outside.find(name) == nullptr) outside.names[name] = binding;
  }
}

Tensor whole_of(Context& context, const Loop& loop, const Collection& collection) {
  const Name& name = collection.name;
  if (loop.row) return close(context.space, collection.steps.begin()->second, {*loop.row});
  if (std::ssize(collection.steps) != loop.axis.size) {
    context.unless_failed();
    throw error(name.span, "`{}` is collected in only some steps of its loop", name.text);
  }
  std::vector<Tensor> parts;
  for (const auto& [step, part] : collection.steps) {
    parts.push_back(part);
    if (part.has_type_of(parts[0])) continue;
    throw error(name.span, "`{}` is {} in one step of its loop and {} in another", name.text,
                parts[0].type(), part.type());
  }
  return stack(context.space, parts, loop.axis);
}

// Runs `steps` with the loop open, then hands what it collected to the scope outside.
void with_loop(Context& context, Scope& scope, Loop loop, const std::function<void(Loop&)>& steps) {
  const Span where = context.here;
  {
    loop.frame = context.frames.size();
    const Pushed pushed(context.loops, loop);
    steps(context.loops.back());
    loop = context.loops.back();
  }
  context.locate(where);
  for (auto& [name, collection] : loop.collections) {
    const Tensor whole = whole_of(context, loop, collection);
    collection.indices.pop_back();
    if (collection.indices.empty()) {
      store(context, scope, collection.name, {whole}, Role::Local);
    } else {
      collect(context, scope, collection.name, collection.indices, whole);
    }
  }
}

void run_unrolled(Context& context, Scope& scope, const Statement& statement, const Axis& axis,
                  const Stack* layers) {
  const stmt::For& syntax = *statement.as<stmt::For>();
  check_unrollable(axis);
  carried_by(context, scope, statement);
  with_loop(context, scope, {syntax.index.text, axis, syntax.reverse}, [&](Loop& loop) {
    for (std::int64_t count = 0; count < axis.size; ++count) {
      context.space.spend(1);
      loop.step = syntax.reverse ? axis.size - 1 - count : count;
      Scope step{&scope, true};
      declare(step, syntax.index,
              layers != nullptr ? Value{layers->layers[loop.step]}
                                : Value{static_cast<double>(loop.step)},
              Role::Index);
      execute(context, step, syntax.body);
      expire(step, scope);
    }
  });
}

}  // namespace

void run_over_length(Context& context, Scope& scope, const Statement& statement, const Name& index,
                     const Axis& axis, bool reverse,
                     const std::function<void(Scope&, const Index&)>& body) {
  const Index row = context.space.fresh(axis, {}, index.text);
  with_loop(context, scope, {.index = index.text, .axis = axis, .reverse = reverse, .row = row},
            [&](Loop& loop) {
              const Space::Binding binding(context.space, {row});
              std::vector<Carry> carries;
              for (Binding* var : carried_by(context, scope, statement)) {
                carries.emplace_back(context, *var, loop);
              }
              Scope step{&scope, true};
              if (!index.text.empty()) declare(step, index, {row}, Role::Index);
              const ir::Graph& graph = context.out.graph;
              const ir::Value first = graph.size();
              body(step, row);
              WrittenLoop& written = context.out.loops.emplace_back(WrittenLoop{row.id});
              for (ir::Value value = first; value < graph.size(); ++value)
                written.contents.push_back(graph[value].where);
              context.locate(statement.span);
              for (Carry& carry : carries) carry.close();
              expire(step, scope);
            });
}

void run_for(Context& context, Scope& scope, const Statement& statement) {
  const stmt::For& loop = *statement.as<stmt::For>();
  check_new_index(scope, loop.index);
  const Operand range = evaluate(context, scope, loop.range);
  context.locate(loop.range.span);
  if (const auto* stack = range.value.as<Stack>()) {
    return run_unrolled(context, scope, statement, stack->axis, stack);
  }
  const Axis axis = as_axis(context, range);
  if (!axis.is_length()) return run_unrolled(context, scope, statement, axis, nullptr);
  if (axis.until) {
    throw error(range.span(), "a loop cannot run over past steps")
        .help("reduce over them, as in `sum(s) x[s]`, or carry a `var` in the outer loop");
  }
  run_over_length(context, scope, statement, loop.index, axis, loop.reverse,
                  [&](Scope& step, const Index&) { execute(context, step, loop.body); });
}

std::size_t count_collecting(Context& context, const Target& target) {
  std::vector<std::string> open;
  for (const Loop& loop : context.loops) {
    if (loop.frame == context.frames.size()) open.push_back(loop.index);
  }
  const auto collects = [&](const Expr& binder) {
    return binder.operands.empty() && std::ranges::count(open, binder.text) != 0;
  };
  const std::size_t count = std::ranges::count_if(target.binders, collects);
  if (count <= open.size() && std::ranges::equal(std::span(target.binders).first(count),
                                                 std::span(open).last(count), {}, &Expr::text)) {
    return count;
  }
  throw error(target.name.span, "`{}` is not collected by the loops nearest to it",
              target.name.text)
      .help("start its subscripts with the indices of those loops, outermost first");
}

void collect(Context& context, Scope& scope, const Name& name,
             const std::vector<std::string>& indices, const Tensor& part) {
  Loop& loop = context.loops.back();
  for (const Index& dim : part.dims) {
    if (!loop.row || dim.axis.until != loop.row->id) continue;
    throw error(name.span, "{} grows from step to step, so it cannot be collected", part.type());
  }
  store(context, scope, name, {Collected{indices, part}}, Role::Local);
  Collection& collection = loop.collections[name.text];
  collection.name = name;
  collection.indices = indices;
  collection.steps.insert_or_assign(loop.step, part);
}

}  // namespace heed::frontend
