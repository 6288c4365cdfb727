// Finds the entry, runs it, and gathers its outputs.
#include "frontend/elaborate.h"

#include "frontend/calls.h"
#include "frontend/declarations.h"
#include "frontend/expressions.h"
#include "frontend/review.h"
#include "frontend/statements.h"

namespace heed::frontend {
namespace {

const Routine& named_entry(Context& context, const std::string& name) {
  const Binding* binding = context.file.find(name);
  const Routine* const* routine =
      binding == nullptr ? nullptr : binding->value.as<const Routine*>();
  if (routine != nullptr) return **routine;
  std::vector<std::string> functions;
  for (const auto& [other, entry] : context.file.names) {
    if (entry.value.is<const Routine*>()) functions.push_back(other);
  }
  throw error({}, "there is no function `{}` to run", name)
      .note("the spec has " + (functions.empty() ? "none" : join(functions)))
      .help(did_you_mean(name, functions));
}

const Routine& find_entry(Context& context, const Program& program) {
  context.locate(program.start);
  if (!context.request.function.empty()) return named_entry(context, context.request.function);
  const Routine* model = nullptr;
  for (const Routine& routine : program.modules.back().routines) {
    if (routine.kind != Routine::Kind::Model) continue;
    if (model != nullptr) {
      throw error(routine.name.span, "a spec has one model")
          .declared(model->name.text, model->name.span);
    }
    model = &routine;
  }
  if (model != nullptr) return *model;
  throw error({}, "the spec has no `model`").help("to use one of its functions, give `--fn NAME`");
}

ir::Value add_loss_output(Context& context, const ir::Port& port = ir::Port::loss()) {
  ir::Builder& build = context.space.build;
  std::optional<ir::Value> loss = context.objective.loss;
  for (const ir::Value term : context.loss_terms) loss = loss ? build.add(*loss, term) : term;
  if (!loss) loss = build.constant(0);
  context.out.graph.outputs.push_back({port, build.name(*loss, port.text()), true});
  return *loss;
}

ir::Value run_function(Context& context, Scope& scope, const Routine& entry) {
  context.out.interface.task = Task::Function;
  const Value returned = run_body(context, scope);
  const auto* tuple = returned.as<Tuple>();
  const std::vector<Value> results = tuple != nullptr ? tuple->elements : std::vector{returned};
  const Expr blame{Expr::Kind::Name, entry.name.span};
  context.locate(entry.name.span);
  if (!context.loss_terms.empty()) add_loss_output(context, ir::Port(ir::Port::Role::AddedLoss));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].is<Tensor, Axis, double>()) {
      throw error(blame.span, "`{}` returns {}, which is not a tensor", entry.name.text,
                  results[i].describe());
    }
    const Tensor result = as_tensor(context, {results[i], &blame});
    const Indices dims = context.space.ascending(result.axes());
    context.out.graph.outputs.push_back(
        {ir::Port::result(tuple != nullptr ? fmt::format("result.{}", i) : "result"),
         arrange(context.space, at(context.space, result, dims), statics(dims))});
    if (!result.ids) {
      context.loss_terms.push_back(reduce_all(context.space, Reduction::Sum, result).node);
    }
  }
  return add_loss_output(context);
}

// Returns the loss, if this mode has one.
std::optional<ir::Value> run_model(Context& context, Scope& scope, const Routine& entry) {
  execute(context, scope, entry.body);
  context.unless_failed();
  context.locate(entry.name.span);
  const Objective& objective = context.objective;
  if (!objective.where.known()) {
    context.out.interface.task = Task::Loss;
    if (context.loss_terms.empty()) {
      throw error(entry.name.span, "`{}` has nothing to learn", entry.name.text)
          .help("end it with `generate`, `classify`, `tag` or `loss += ...`");
    }
  } else if (context.request.mode == Mode::Predict) {
    return std::nullopt;
  }
  const ir::Value loss = add_loss_output(context);
  context.out.graph.outputs.push_back(
      {ir::Port::cross_entropy(),
       objective.cross_entropy ? *objective.cross_entropy : context.space.build.constant(0), true});
  return loss;
}

void run_entry(Context& context, const Program& program) {
  const Routine& entry = find_entry(context, program);
  context.out.interface.name = entry.name.text;
  const Pushed pushed(context.frames, Frame{.routine = &entry, .declaring = true});
  Scope options{&context.home(entry)};
  declare_options(context, options, entry);
  Scope scope{&options};
  declare_inputs(context, scope, entry);
  const std::optional<ir::Value> loss = entry.kind == Routine::Kind::Model
                                            ? run_model(context, scope, entry)
                                            : run_function(context, scope, entry);
  context.unless_failed();
  review(context, program, loss);
}

}  // namespace

Elaboration elaborate(const Program& program, const Request& request) {
  Elaboration out;
  for (int file = 0; file < program.sources.size(); ++file) {
    out.graph.files.push_back(program.sources[file].path);
  }
  Context context(program, request, out);
  try {
    declare_builtins(context.library);
    declare_modules(context, context.library, program.library);
    declare_modules(context, context.file, program.modules);
    context.attempt(program.start, [&] { run_entry(context, program); });
  } catch (const Abandoned&) {
    require(out.diagnostics.failed(), "a spec was abandoned without a reason");
  }
  return out;
}

}  // namespace heed::frontend
