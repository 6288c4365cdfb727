// Scores examples with a program whose loss is kept apart for each of them.
#include "runtime/infer/scorer.h"

#include <algorithm>

namespace heed::runtime {
namespace {

ir::Graph scoring_graph(const frontend::Model& model) {
  ir::Graph graph = model.graph(frontend::Mode::Score);
  const char* wanted = model.interface().task == frontend::Task::Loss ? "loss" : "cross_entropy";
  const auto output = std::ranges::find(graph.outputs, wanted, &ir::Output::name);
  require(output != graph.outputs.end(), "a scoring graph has a loss");
  graph.outputs = {{"loss", output->value}};
  return graph;
}

}  // namespace

Scorer::Scorer(const Run& run, const Weights& weights, Engine& engine)
    : codec_(run.codec), executable_(engine.build(scoring_graph(run.model))) {
  weights.bind(executable_);
  refresh();
}

std::vector<Score> Scorer::score(const Dataset& data, BatchSize size, const Poll& poll) {
  std::vector<Score> scores(data.size());
  for (const Dataset::Indices& indices : plan_batches(data, codec_.fields, size)) {
    if (poll) poll();
    const std::vector<Example> batch = data.gather(indices);
    load_batch(executable_, codec_.fields, batch);
    executable_.run();
    const View losses = executable_.view(Side::Output, "loss");
    for (std::int64_t b = 0; b < std::ssize(batch); ++b) {
      scores[indices[b]] = {*losses.at<float>({b}), codec_.target_tokens(batch[b])};
    }
  }
  return scores;
}

}  // namespace heed::runtime
