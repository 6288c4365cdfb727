// Scores examples with a program whose loss is kept apart for each of them.
#include "toolkit/decode/scorer.h"

#include <fmt/core.h>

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

// An example that is too long for the memory, or for one of the model's tables, costs its
// neighbours nothing.
void Scorer::score(const Dataset& data, const Dataset::Indices& indices, const Poll& poll,
                   std::vector<PairScore>& scores) {
  if (poll) poll();
  const std::vector<Example> batch = data.gather(indices);
  const BatchShape shape = batch_shape(codec_.fields, batch);
  const bool large = std::ranges::any_of(shape.lengths, [&](const auto& lengths) {
    return shape.size > 1 && shape.size * std::ranges::max(lengths) > kMostTokensAtOnce;
  });
  std::string fault;
  try {
    if (!large) {
      load_batch(executable_, codec_.fields, batch);
      executable_.run();
      const View losses = executable_.view(Side::Output, "loss");
      for (std::int64_t b = 0; b < shape.size; ++b)
        scores[indices[b]].score = {*losses.at<float>({b}), codec_.target_tokens(batch[b])};
      return;
    }
  } catch (const TooLarge& error) {
    fault = fmt::format("too many tokens ({})", error.what());
  } catch (const OutsideTable& error) {
    fault = fmt::format("too much for the model ({})", error.what());
  }
  if (shape.size == 1) {
    scores[indices[0]].fault = fault;
    return;
  }
  const auto middle = indices.begin() + shape.size / 2;
  score(data, {indices.begin(), middle}, poll, scores);
  score(data, {middle, indices.end()}, poll, scores);
}

std::vector<PairScore> Scorer::score(const Dataset& data, BatchSize size, const Poll& poll) {
  std::vector<PairScore> scores(data.size());
  for (const Dataset::Indices& indices : plan_batches(data, codec_.fields, size))
    score(data, indices, poll, scores);
  return scores;
}

}  // namespace heed::runtime
