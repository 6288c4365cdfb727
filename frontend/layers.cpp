// Makes parameters, and constructs layers.
//
// A layer's body mixes declarations with computation. Construction runs the declarations once, and
// marks them so that calls run only the rest.
#include <algorithm>
#include <cmath>

#include "frontend/calls.h"
#include "frontend/expressions.h"
#include "frontend/statements.h"

namespace heed::frontend {
namespace {

using Role = Binding::Role;
using Assign = stmt::Assign;

void check_may_declare(Context& context, Span where) {
  if (context.in_loop()) {
    throw error(where, "parameters cannot be made in a loop")
        .help("make them before it; for a layer in each step, write `name[l in Depth] = ...`");
  }
  if (context.frame().declaring) return;
  if (context.frame().instance == nullptr) {
    throw error(where, "a function that is called cannot make parameters")
        .help("make it a `layer`");
  }
  throw error(where, "a layer's parameters cannot depend on its inputs")
      .help(
          "they are made once, so only the constructor's arguments and constants may decide them");
}

Initialiser initialiser_for(const Context& context, const Operand& operand,
                            const ir::Shape& shape) {
  if (const auto number = operand.value.number(); number && std::isfinite(*number)) {
    return {Initialiser::Kind::Constant, *number};
  }
  const auto* initial = operand.value.as<Initial>();
  if (initial == nullptr) {
    throw unexpected(context, operand, "a finite number, or an initialiser such as `normal(0.02)`");
  }
  if (initial->fan == Initial::Fan::None) return initial->distribution;
  const std::int64_t out = shape.empty() ? 1 : shape[0];
  const std::int64_t in = shape.size() < 2 ? out : ir::element_count(shape) / out;
  const double root = std::sqrt(initial->fan == Initial::Fan::In ? in : in + out);
  const auto [kind, first, second] = initial->distribution;
  return {kind, first / root, second / root};
}

// Runs the declarations of one layer's body.
class Construction {
 public:
  Construction(Context& context, Instance& instance) : context_(context), instance_(instance) {
    for (const Formal& input : instance.layer->inputs) {
      late_.emplace(input.name.text, input.name.span);
      if (!input.type) continue;
      for (const Expr& axis : input.type->axes) add_if_open(axis);
      if (input.type->ids) add_if_open(*input.type->ids);
    }
  }

  void run_block(const Block& block) {
    for (const Statement& statement : block) {
      if (returned_) return;
      guarded(context_, instance_.members, statement, [&] { consider(statement); });
    }
  }

 private:
  void add_if_open(const Expr& axis) {
    if (is_open_axis(instance_.members, axis)) late_.emplace(axis.text, axis.span);
  }

  const Name* first_late(const std::vector<Name>& names) const {
    const auto found =
        std::ranges::find_if(names, [&](const Name& name) { return late_.contains(name.text); });
    return found == names.end() ? nullptr : &*found;
  }

  void consider(const Statement& statement) {
    Scope& members = instance_.members;
    const auto* branch = statement.as<stmt::If>();
    if (branch != nullptr && first_late(context_.mentions(branch->condition).read) == nullptr) {
      const bool taken = condition(context_, members, branch->condition);
      instance_.settled[&statement] = taken;
      return run_block(taken ? branch->then : branch->otherwise);
    }
    returned_ = statement.as<stmt::Return>() != nullptr;

    const Mentions mentions = context_.mentions(statement);
    const Name* late = first_late(mentions.read);
    const auto* assign = statement.as<Assign>();
    const bool makes_parameters = statement.as<stmt::Param>() != nullptr ||
                                  (assign != nullptr && is_construction(members, *assign));
    const bool is_constant = assign != nullptr && assign->kind == Assign::Kind::Const;
    if (!makes_parameters && (!is_constant || late != nullptr)) {
      for (const Name& name : mentions.written) late_.emplace(name.text, name.span);
      return;
    }
    instance_.settled[&statement] = true;
    if (late != nullptr) {
      throw error(late->span, "`{}` is not known until the layer is called", late->text)
          .declared(late->text, late_.at(late->text))
          .help("parameters may depend only on the constructor's arguments and on `const` names");
    }
    if (const Name* taken = first_late(mentions.written)) {
      throw redeclared(*taken, late_.at(taken->text));
    }
    run(context_, members, statement);
  }

  Context& context_;
  Instance& instance_;
  std::map<std::string, Span> late_;  // The names that have values only during a call.
  bool returned_ = false;
};

Instance* instantiate(Context& context, Scope& scope, const Assign& assign,
                      const std::string& path) {
  context.space.spend(1);
  const Expr& call = assign.value;
  const Routine& layer = **look_up(context, scope, call.operands[0]).as<const Routine*>();
  const Operands arguments = evaluate(context, scope, std::span(call.operands).subspan(1));

  Instance& instance = context.instances.emplace_back(
      Instance{&layer, path + ".", assign.targets[0].name.span, {&context.home(layer)}});
  instance.members.parent = &instance.options;
  bind_formals(context, instance.options, layer.options, call, layer.name.span, arguments,
               Role::Fixed);

  Frame frame = frame_for(context, call, layer, instance.path);
  frame.declaring = true;
  frame.frozen = context.frame().frozen || assign.kind == Assign::Kind::Frozen;
  const Pushed pushed(context.frames, std::move(frame));
  Construction(context, instance).run_block(layer.body);
  return &instance;
}

Stack instantiate_stack(Context& context, Scope& scope, const Assign& assign,
                        const std::string& path) {
  const std::vector<Expr>& binders = assign.targets[0].binders;
  if (binders.size() > 1 || binders[0].operands.empty()) {
    throw error(binders.back().span, "a stack of layers has one index, with its range")
        .help("write `name[l in Depth] = ...`");
  }
  Stack stack{as_static_axis(context, evaluate(context, scope, binders[0].operands[0]))};
  check_unrollable(stack.axis);
  context.out.stacks[path] = stack.axis;
  for (std::int64_t place = 0; place < stack.axis.size; ++place) {
    Scope inner{&scope};
    declare(inner, {binders[0].text, binders[0].span}, {static_cast<double>(place)}, Role::Index);
    if (!is_construction(inner, assign)) throw error(binders[0].span, "this index hides the layer");
    stack.layers.push_back(instantiate(context, inner, assign, fmt::format("{}.{}", path, place)));
  }
  return stack;
}

// Binds a parameter or layer. Its name is part of a path, so it can never be bound again.
void store_fixed(Context& context, Scope& scope, const Name& name, Value value) {
  if (name.text == "_") throw error(name.span, "parameters need a name");
  store(context, scope, name, std::move(value), Role::Fixed);
  context.used.insert(name.span);  // If it is not, the warning on gradients says so.
}

}  // namespace

bool is_construction(Scope& scope, const Assign& assign) {
  const Expr& call = assign.value;
  if (call.kind != Expr::Kind::Call || call.operands[0].kind != Expr::Kind::Name) return false;
  const Binding* callee = scope.find(call.operands[0].text);
  if (callee == nullptr || !callee->value.is<const Routine*>()) return false;
  return (*callee->value.as<const Routine*>())->kind == Routine::Kind::Layer;
}

void construct(Context& context, Scope& scope, const Assign& assign) {
  check_may_declare(context, assign.value.span);
  if (assign.targets.size() > 1 ||
      (assign.kind != Assign::Kind::Plain && assign.kind != Assign::Kind::Frozen)) {
    throw error(context.here, "a layer is bound to one name, with no `var`, `const` or `watch`");
  }
  const Target& target = assign.targets[0];
  const std::string path = context.frame().path + target.name.text;
  store_fixed(context, scope, target.name,
              target.binders.empty() ? Value{instantiate(context, scope, assign, path)}
                                     : Value{instantiate_stack(context, scope, assign, path)});
}

void declare_parameters(Context& context, Scope& scope, const stmt::Param& param) {
  const Span statement = context.here;
  check_may_declare(context, statement);
  Axes axes;
  for (const Operand& axis : evaluate(context, scope, param.axes)) {
    axes.push_back(as_static_axis(context, axis));
  }
  context.locate(statement);
  const ir::Shape sizes = shape(axes);
  const Initialiser initialiser =
      initialiser_for(context, evaluate(context, scope, param.initialiser), sizes);
  const bool frozen = param.frozen || context.frame().frozen;
  for (const Name& name : param.names) {
    context.locate(name.span);
    context.space.spend(1);
    const std::string path = context.frame().path + name.text;
    check_not_reserved(context, path, name.span);
    const Indices dims = context.space.ascending(axes);
    const ir::Value node = context.space.build.parameter(path, sizes, frozen);
    store_fixed(context, scope, name, {Tensor{node, dims, dims}});
    context.out.interface.parameters.push_back({path, sizes, text(axes), initialiser, frozen});
    context.out.parameters.push_back({axes, context.in_user_code(name.span), node});
  }
}

}  // namespace heed::frontend
