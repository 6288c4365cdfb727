// What a model is trained to do: `generate`, `classify`, `tag` and `loss +=`.
#include <algorithm>

#include "frontend/dependence.h"
#include "frontend/expressions.h"
#include "frontend/statements.h"

namespace heed::frontend {
namespace {

using ir::Element;

constexpr int kStartId = 2;

// Claims the model's one objective, and returns the input that it predicts.
Tensor claim_target(Context& context, Task task, std::string_view word, const Name& target) {
  const Span where = context.here;
  if (context.frames.size() > 1 || context.frame().routine->kind != Routine::Kind::Model ||
      context.in_loop()) {
    throw error(where, "`{}` belongs in a model, outside its loops", word);
  }
  if (context.objective.where.known()) {
    throw error(where, "a model has one `generate`, `classify` or `tag`")
        .note("the first is", context.objective.where);
  }
  context.objective.where = where;

  const auto input = context.inputs.find(target.text);
  if (input == context.inputs.end()) {
    std::vector<std::string> names;
    for (const Formal& formal : context.frame().routine->inputs) names.push_back(formal.name.text);
    if (std::ranges::count(names, target.text) != 0) context.unless_failed();
    throw error(target.span, "`{}` is not an input of the model", target.text)
        .help(did_you_mean(target.text, names));
  }
  const Tensor& ids = input->second;
  const bool sequence = task != Task::Classify;
  if (!ids.ids || ids.dims.size() != (sequence ? 1 : 0) || (sequence && !ids.dims[0].is_row())) {
    throw error(target.span, "`{}` predicts {}, but `{}` is {}", word,
                sequence ? "a sequence of ids" : "one id", target.text, ids.type());
  }
  context.out.interface.task = task;
  context.out.interface.target = target.text;
  context.objective.classes = *ids.ids;
  return ids;
}

double rate_or(Context& context, Scope& scope, const std::optional<Expr>& expr,
               std::string_view what, double fallback) {
  return expr ? as_rate(context, evaluate(context, scope, *expr), what) : fallback;
}

Tensor read_logits(Context& context, Scope& scope, const Expr& expr, const Axes& wanted) {
  const Operand operand = evaluate(context, scope, expr);
  context.locate(expr.span);
  context.objective.logits_where = expr.span;
  Tensor logits = as_floats(context, operand);
  if (logits.axes() != wanted) {
    throw with_origins(unexpected(context, operand, "logits " + text(wanted)), wanted,
                       logits.axes());
  }
  if (logits.probabilities) {
    context.report(error(expr.span, "these look like probabilities, but logits are expected")
                       .help("leave out the softmax, or take the `log` of a mixture")
                       .as_warning(),
                   expr.span);
  }
  return logits;
}

// `logits` and `id` are for one position of `over`.
void score(Context& context, const Tensor& logits, const Tensor& id, double smoothing,
           ir::Rows over) {
  ir::Builder& build = context.space.build;
  const ir::Value node = build.expand(logits.node, over, build.type(logits.node).shape);
  const Mode mode = context.request.mode;
  if (mode == Mode::Score || mode == Mode::Predict || context.request.logits)
    context.out.graph.outputs.push_back({ir::Port::logits(), node});
  if (mode == Mode::Predict) return;
  context.objective.loss = build.sum(build.cross_entropy(node, id.node, smoothing), over);
  context.objective.cross_entropy = build.sum(build.cross_entropy(node, id.node), over);
}

void refuse_leak(Context& context, const std::optional<Leak>& leak, const Axis* length,
                 const std::string& advice) {
  if (!leak) return;
  const std::string what =
      leak->input ? fmt::format("`{}`", context.out.graph[*leak->input].as<ir::op::Input>()->name)
                  : fmt::format("later steps, or on the length `{}`", length->name);
  throw error(context.objective.logits_where, "a prediction cannot depend on {}", what)
      .note("the dependence starts", context.sources.span_at(leak->where))
      .help(advice);
}

// Supplies `previous`: the reference, the last step's choice, or the caller's.
class Feedback {
 public:
  Feedback(Context& context, ir::Value target, ir::IndexId step, double forcing)
      : context_(context), build_(context.space.build), target_(target), step_(step) {
    const Mode mode = context.request.mode;
    forcing_ = mode == Mode::Train || mode == Mode::Run ? forcing : 1;
    if (mode == Mode::Predict) {
      previous_ = build_.input(ir::Port::previous().name, {Element::I32, {step}});
      context.out.graph.stepped = step;
      return;
    }
    const ir::Value start = build_.constant(kStartId, Element::I32);
    previous_ = forcing_ == 1 ? build_.shift(target, start, step, false)
                              : build_.open_carry(start, step, false, {});
  }

  ir::Value previous() const { return previous_; }

  void finish(ir::Value logits) {
    if (context_.request.mode == Mode::Predict) {
      const ir::Value best = build_.argmax(logits, build_.constant(1));
      context_.out.graph.outputs.push_back(
          {ir::Port::result("best"), build_.expand(best, {step_}, {})});
    } else if (forcing_ == 0) {
      build_.close_carry(previous_, build_.argmax(logits, build_.constant(1)));
    } else if (forcing_ < 1) {
      // This step's coin decides what the next one reads, so only a free step pays for an argmax.
      const ir::Value coin = build_.name(build_.random({step_}, {}, true), "coin");
      const ir::Value free = build_.map(ir::Function::LessEqual, {build_.constant(forcing_), coin});
      build_.close_carry(previous_, build_.select(free, build_.argmax(logits, free), target_));
    }
  }

 private:
  Context& context_;
  ir::Builder& build_;
  ir::Value target_;
  ir::IndexId step_;
  double forcing_ = 1;
  ir::Value previous_ = 0;
};

}  // namespace

void run_generate(Context& context, Scope& scope, const Statement& statement) {
  const stmt::Generate& syntax = *statement.as<stmt::Generate>();
  const Tensor target = claim_target(context, Task::Generate, "generate", syntax.target);
  const std::vector<Vocabulary>& vocabularies = context.out.interface.vocabularies;
  if (!std::ranges::find(vocabularies, target.ids->name, &Vocabulary::name)->special_ids) {
    throw error(syntax.target.span, "`generate` needs a `vocab`, for its start and end ids")
        .note(fmt::format("`{}` is declared with `labels`", target.ids->name), target.ids->origin);
  }
  const double forcing = rate_or(context, scope, syntax.forcing, "a forcing rate", 1);
  const double smoothing = rate_or(context, scope, syntax.smoothing, "a smoothing", 0);
  context.locate(statement.span);

  const Axis& length = target.dims[0].axis;
  Objective& objective = context.objective;
  std::optional<Feedback> feedback;
  run_over_length(context, scope, statement, syntax.step, length, false,
                  [&](Scope& step, const Index& row) {
                    feedback.emplace(context, target.node, row.id, forcing);
                    const ir::Value previous =
                        context.space.build.name(feedback->previous(), syntax.previous.text);
                    declare(step, syntax.previous, {Tensor{.node = previous, .ids = target.ids}},
                            Binding::Role::Fixed);
                    objective.decoding = true;
                    execute(context, step, syntax.body);
                    objective.decoding = false;
                  });
  if (!objective.logits) {
    context.unless_failed();
    throw error(statement.span, "this `generate` has no `emit`");
  }
  const ir::IndexId step = target.dims[0].id;
  context.locate(objective.logits_where);
  feedback->finish(objective.logits->node);
  score(context, *objective.logits, target, smoothing, {step});
  refuse_leak(
      context,
      find_look_ahead(context.out.graph, objective.logits->node, feedback->previous(), step),
      &length,
      fmt::format("a step knows only `{}`, its own position and earlier steps",
                  syntax.previous.text));
}

void run_emit(Context& context, Scope& scope, const stmt::Emit& emit) {
  Objective& objective = context.objective;
  if (!objective.decoding || context.frames.size() > 1 || context.loops.size() > 1) {
    throw error(context.here, "`emit` belongs directly in a `generate`");
  }
  if (objective.logits_where.known()) {
    throw error(context.here, "a step has one `emit`").note("the first is", objective.logits_where);
  }
  objective.logits = read_logits(context, scope, emit.logits, {objective.classes});
}

void run_classify(Context& context, Scope& scope, const stmt::Classify& classify) {
  const Tensor target = classify.each_position
                            ? claim_target(context, Task::Tag, "tag", classify.target)
                            : claim_target(context, Task::Classify, "classify", classify.target);
  const double smoothing = rate_or(context, scope, classify.smoothing, "a smoothing", 0);
  const Tensor logits = at(
      context.space, read_logits(context, scope, classify.logits, all_axes(target)), target.dims);
  refuse_leak(context, find_leak(context.out.graph, logits.node, target.node), nullptr,
              "only `loss +=` may read what is being predicted");
  if (classify.each_position) {
    const auto shares_length = [&](const auto& input) {
      return input.first != classify.target.text && rows(input.second.dims).has(target.dims[0].id);
    };
    if (!std::ranges::any_of(context.inputs, shares_length)) {
      throw error(classify.target.span, "`{}` must share its length with another input",
                  classify.target.text);
    }
  }
  score(context, logits, target, smoothing, rows(target.dims));
}

void check_not_reserved(const Context& context, const std::string& name, Span where) {
  if (name != ir::Port::previous().name || context.frames[0].routine->kind != Routine::Kind::Model)
    return;
  throw error(where, "`{}` is kept for the decoder's input", name);
}

void add_loss(Context& context, Scope& scope, const stmt::AddLoss& loss) {
  const Operand operand = evaluate(context, scope, loss.term);
  context.locate(loss.term.span);
  const Tensor term = as_floats(context, operand);
  if (!term.dims.empty()) {
    throw unexpected(context, operand, "a scalar").help("reduce it with `sum` or `mean`");
  }
  if (context.rehearsing) return;
  context.loss_terms.push_back(
      reduce(context.space, Reduction::Sum, term, context.space.bound()).node);
}

}  // namespace heed::frontend
