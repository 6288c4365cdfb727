// Scores examples with a program whose loss is kept apart for each of them.
#include "toolkit/decode/scorer.h"

#include <fmt/core.h>
#include "toolkit/decode/in_parts.h"

namespace heed::toolkit {
namespace {

ir::Graph scoring_graph(const frontend::Model& model) {
  ir::Graph graph = model.graph(frontend::Mode::Score);
  const bool is_loss = model.interface().task == frontend::Task::Loss;
  const ir::Value loss =
      graph.find_output(is_loss ? ir::Port::loss() : ir::Port::cross_entropy())->value;
  graph.outputs = {{ir::Port::loss(), loss}};
  return graph;
}

}  // namespace

Scorer::Scorer(const frontend::Model& model, std::shared_ptr<runtime::WeightStore> weights,
               driver::Engine& engine)
    : fields_(text_fields(model.interface())),
      weights_(std::move(weights)),
      threads_(engine.options().threads),
      program_(engine.build(scoring_graph(model))) {}

std::vector<PairScore> Scorer::score(const Dataset& data, BatchSize size, const Poll& poll) {
  runtime::Pool<Worker>::Loan worker(workers_, *this);
  runtime::Executable& executable = worker->executable;
  executable.prepare();
  const runtime::PortHandle loss = executable.port(ir::Port::loss());
  const std::optional<std::size_t> target = target_field(fields_);
  std::vector<PairScore> scores(data.size());

  const auto length = [&](std::uint32_t example) {
    std::int64_t longest = 0;
    for (std::size_t i = 0; i < fields_.size(); ++i)
      longest = std::max(longest, data.ids(example, i) / fields_[i].width());
    return longest;
  };
  const auto compute = [&](std::span<const std::uint32_t> examples) {
    if (poll) poll();
    executable.load(pad(fields_, data.gather({examples.begin(), examples.end()})));
    executable.run();
    const runtime::View losses = executable.view(loss);
    for (std::int64_t b = 0; const std::uint32_t example : examples)
      scores[example].score = {*losses.at<float>({b++}), target ? data.ids(example, *target) : 1};
  };
  const auto fail = [&](std::uint32_t example, const UserError& error, bool too_large) {
    scores[example].fault = fmt::format(
        "{} ({})", too_large ? "too many tokens" : "too much for the model", error.what());
  };
  for (const Dataset::Indices& batch : plan_batches(data, fields_, size))
    in_parts(std::span(batch), length, compute, fail);
  return scores;
}

}  // namespace heed::toolkit
