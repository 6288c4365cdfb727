// Runs blocks, assignments, `if` and `return`, and holds the rules for rebinding a name.
#include "frontend/statements.h"

#include <algorithm>

#include "frontend/expressions.h"

namespace heed::frontend {
namespace {

using Role = Binding::Role;
using Assign = stmt::Assign;

void update_var(const Name& name, Binding& var, const Tensor& next, bool within_loop) {
  const Tensor& current = *var.value.as<Tensor>();
  if (within_loop && !next.has_type_of(current)) {
    const Diagnostic mismatch = error(name.span, "`{}` is carried as {}, but this makes it {}",
                                      name.text, current.type(), next.type());
    throw with_origins(mismatch.declared(name.text, var.where), all_axes(current), all_axes(next));
  }
  var.value = {next};
}

// The values of a right side, one for each target.
Operands unpack(Context& context, const Operand& whole, std::size_t count) {
  if (count == 1) return {whole};
  Operands parts;
  const auto* tuple = whole.value.as<Tuple>();
  const auto* tensor = whole.value.as<Tensor>();
  if (tuple != nullptr && tuple->elements.size() == count) {
    const bool written_out = whole.expr->kind == Expr::Kind::Tuple;
    for (std::size_t i = 0; i < count; ++i) {
      parts.push_back({tuple->elements[i], written_out ? &whole.expr->operands[i] : whole.expr});
    }
  } else if (const auto size = static_cast<std::int64_t>(count);
             tensor != nullptr && !tensor->dims.empty() &&
             tensor->dims[0].axis == number_axis(size)) {
    for (std::int64_t i = 0; i < size; ++i) {
      parts.push_back({{fix(context.space, *tensor, tensor->dims[0], i)}, whole.expr});
    }
  } else {
    throw unexpected(context, whole, fmt::format("{} values", count));
  }
  return parts;
}

void watch(Context& context, const Name& name, const Tensor& tensor) {
  context.used.insert(name.span);
  if (context.rehearsing) return;
  const std::string path = context.frame().path + name.text;
  const int times = ++context.times_watched[path];
  Watch watch{times == 1 ? path : fmt::format("{}#{}", path, times)};

  const ir::Graph& graph = context.out.graph;
  const Tensor whole = cover(context.space, at(context.space, tensor, {}), context.space.bound());
  for (const ir::IndexId row : graph[whole.node].type.rows.list()) {
    const ir::Index& index = graph.indices[row];
    watch.axes.push_back((index.parent ? "past " : "") + graph.lengths[index.length]);
  }
  const Indices features = natural_features(whole);
  for (const Index& feature : features) watch.axes.push_back(feature.axis.text());
  if (std::ranges::count(context.request.watched, watch.name) != 0) {
    context.out.graph.outputs.push_back(
        {ir::Port::watch(watch.name), arrange(context.space, whole, features)});
  }
  context.out.interface.watches.push_back(std::move(watch));
}

// The binders that define a whole tensor, which all the targets must share.
std::span<const Expr> defining_binders(Context& context, const Assign& assign) {
  const auto own = [&](const Target& target) {
    return std::span(target.binders).subspan(count_collecting(context, target));
  };
  const std::span<const Expr> binders = own(assign.targets[0]);
  for (const Target& target : assign.targets) {
    if (std::ranges::equal(own(target), binders, {}, &Expr::text, &Expr::text)) continue;
    throw error(target.name.span, "the targets of one assignment must have the same indices");
  }
  return binders;
}

// Evaluates the right side at every value of `binders`.
Operands define(Context& context, Scope& scope, const Assign& assign,
                std::span<const Expr> binders) {
  Scope inner{&scope};
  Space::Binding binding(context.space);
  bind_indices(context, inner, binding, binders, assign.value);
  const Operand whole = evaluate(context, inner, assign.value);
  context.locate(assign.value.span);
  Operands parts = unpack(context, whole, assign.targets.size());
  if (binders.empty()) return parts;
  for (Operand& part : parts) {
    part.value = {close(context.space, as_tensor(context, part), binding.indices())};
  }
  return parts;
}

void assign_one(Context& context, Scope& scope, Assign::Kind kind, const Target& target,
                Operand part) {
  const Name& name = target.name;
  const Binding* seen = scope.find(name.text);
  const std::size_t collecting = count_collecting(context, target);
  if (kind == Assign::Kind::Const && part.value.is<Tensor, Index, Tuple>()) {
    throw unexpected(context, part, "a constant").help("leave out `const`");
  }
  if (kind == Assign::Kind::Var && collecting > 0) {
    throw error(name.span, "a `var` cannot be collected");
  }
  if (kind == Assign::Kind::Var || kind == Assign::Kind::Watch || collecting > 0 ||
      (seen != nullptr && seen->role == Role::Var)) {
    part.value = {as_tensor(context, part)};
  }
  if (const auto* tensor = part.value.as<Tensor>()) {
    context.space.build.name(tensor->node, context.frame().path + name.text);
    if (kind == Assign::Kind::Watch) watch(context, name, *tensor);
  }
  if (collecting > 0) {
    std::vector<std::string> indices(collecting);
    for (std::size_t i = 0; i < collecting; ++i) indices[i] = target.binders[i].text;
    return collect(context, scope, name, indices, *part.value.as<Tensor>());
  }
  const Role role = kind == Assign::Kind::Var     ? Role::Var
                    : kind == Assign::Kind::Const ? Role::Fixed
                                                  : Role::Local;
  store(context, scope, name, part.value, role);
  if (role == Role::Var) context.vars[name.span] = name.text;
}

void run_assign(Context& context, Scope& scope, const Assign& assign) {
  if (is_construction(scope, assign)) return construct(context, scope, assign);
  if (assign.kind == Assign::Kind::Frozen) {
    throw error(context.here, "`frozen` goes before a `param`, or before a layer's construction")
        .help("hold a value still with `stop_gradient`");
  }
  const Operands parts = define(context, scope, assign, defining_binders(context, assign));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    assign_one(context, scope, assign.kind, assign.targets[i], parts[i]);
  }
}

void run_if(Context& context, Scope& scope, const stmt::If& branch, bool taken) {
  pass_over(context, scope, taken ? branch.otherwise : branch.then);
  execute(context, scope, taken ? branch.then : branch.otherwise);
}

void run_return(Context& context, Scope& scope, const stmt::Return& exit) {
  if (context.frame().routine->kind == Routine::Kind::Model) {
    throw error(context.here, "a model does not return")
        .help("end it with `generate`, `classify`, `tag` or `loss +=`, or make it a `fn`");
  }
  if (context.in_loop()) throw error(context.here, "`return` cannot be used in a loop");
  context.frame().returned = {Poison{}};
  context.frame().returned = evaluate(context, scope, exit.value).value;
}

}  // namespace

Diagnostic redeclared(const Name& name, Span earlier) {
  return error(name.span, "`{}` is declared already", name.text).declared(name.text, earlier);
}

void declare(Scope& scope, const Name& name, Value value, Role role) {
  if (const Binding* earlier = scope.own(name.text)) throw redeclared(name, earlier->where);
  scope.names[name.text] = {std::move(value), name.span, role};
}

void store(Context& context, Scope& scope, const Name& name, Value value, Role role) {
  if (name.text == "_") return;
  Binding* seen = scope.find(name.text);
  if (seen != nullptr && !seen->value.is<Poison>()) {
    const bool own = seen == scope.own(name.text);
    if (seen->role == Role::Var && role == Role::Local && value.is<Tensor>()) {
      return update_var(name, *seen, *value.as<Tensor>(), !own);
    }
    if (own && (seen->role != Role::Local || role == Role::Fixed)) {
      throw redeclared(name, seen->where);
    }
    if (!own && scope.is_loop && !seen->value.is_code()) {
      const bool could_carry =
          seen->role == Role::Local && role == Role::Local && value.is<Tensor>();
      throw error(name.span, "`{}` belongs outside this loop, so the loop cannot set it", name.text)
          .declared(name.text, seen->where)
          .help(could_carry ? "to carry it from step to step, declare it with `var`"
                            : "use another name");
    }
  }
  if (!context.sources.in_library(name.span) && !name.text.starts_with('_')) {
    context.locals[name.span] = name.text;
  }
  scope.names[name.text] = {std::move(value), name.span, role};
}

void pass_over(Context& context, Scope& scope, std::span<const Statement> statements) {
  for (const Statement& statement : statements) {
    const Mentions mentions = context.mentions(statement);
    for (const Name& name : mentions.read) {
      if (const Binding* binding = scope.find(name.text)) context.used.insert(binding->where);
    }
    for (const Name& name : mentions.written) {
      if (const Binding* binding = scope.find(name.text)) context.carried.insert(binding->where);
    }
  }
}

void guarded(Context& context, Scope& scope, const Statement& statement,
             const std::function<void()>& action) {
  const bool succeeded = context.attempt(statement.span, [&] {
    const Descent descent(context, statement.span);
    action();
  });
  if (succeeded) return;
  for (const Name& name : context.mentions(statement).written) {
    const Binding* seen = scope.find(name.text);
    if (seen == nullptr || seen->role != Role::Var)
      scope.names[name.text] = {{Poison{}}, name.span};
  }
}

void run(Context& context, Scope& scope, const Statement& statement) {
  std::visit(ir::Overloaded{
                 [&](const Assign& assign) { run_assign(context, scope, assign); },
                 [&](const stmt::Param& param) { declare_parameters(context, scope, param); },
                 [&](const stmt::AddLoss& loss) { add_loss(context, scope, loss); },
                 [&](const stmt::For&) { run_for(context, scope, statement); },
                 [&](const stmt::If& branch) {
                   run_if(context, scope, branch, condition(context, scope, branch.condition));
                 },
                 [&](const stmt::Return& exit) { run_return(context, scope, exit); },
                 [&](const stmt::Generate&) { run_generate(context, scope, statement); },
                 [&](const stmt::Emit& emit) { run_emit(context, scope, emit); },
                 [&](const stmt::Classify& classify) { run_classify(context, scope, classify); }},
             statement.form);
}

void execute(Context& context, Scope& scope, const Block& block) {
  for (const Statement& statement : block) {
    guarded(context, scope, statement, [&] {
      const Instance* instance = context.frame().instance;
      if (context.frame().returned) {
        pass_over(context, scope, {&statement, 1});
      } else if (instance == nullptr || !instance->settled.contains(&statement)) {
        run(context, scope, statement);
      } else if (const auto* branch = statement.as<stmt::If>()) {
        run_if(context, scope, *branch, instance->settled.at(&statement));
      }
    });
  }
}

}  // namespace heed::frontend
