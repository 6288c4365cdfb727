// Derives the program that search runs from a model, and compiles it into a Network.
#include "toolkit/decode/prediction_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/verify.h"
#include "toolkit/decode/search.h"

namespace heed::runtime {
namespace {

// The watched values that depend on all of a stepped graph's steps, or on later ones.
std::vector<std::string> late_watches(const ir::Graph& graph) {
  std::vector<bool> late(graph.size());
  for (bool changed = graph.stepped.has_value(); std::exchange(changed, false);) {
    for (ir::Value value = 0; value < graph.size(); ++value) {
      const auto makes_late = [&](ir::Value x) {
        return late[x] || (graph[x].type.rows.has(*graph.stepped) &&
                           !ir::is_causal(graph, graph[value], *graph.stepped, false));
      };
      if (!late[value] && std::ranges::any_of(graph[value].operands, makes_late))
        changed = late[value] = true;
    }
  }
  std::vector<std::string> names;
  for (const ir::Output& output : graph.outputs) {
    if (late[output.value] && output.name.starts_with(kWatchPrefix))
      names.push_back(output.name.substr(kWatchPrefix.size()));
  }
  return names;
}

// A run's rank is the number of runs that come before it: all pairs are compared at once, where
// taking the best in turn would leave a GPU idle.
void add_shortlist(ir::Builder& b, ir::Value scores, ir::Value grouped, ir::Value peaks) {
  using enum ir::Function;
  const std::int64_t runs = b.type(peaks).shape[0];
  const auto pairs = [&](ir::Value x, const char* label) {
    return b.broadcast(x, label, "ij", {runs, runs});
  };
  const ir::Value numbers = b.iota(runs);
  const ir::Value precedes = b.select(b.map(Less, {pairs(numbers, "j"), pairs(numbers, "i")}),
                                      b.map(LessEqual, {pairs(peaks, "i"), pairs(peaks, "j")}),
                                      b.map(Less, {pairs(peaks, "i"), pairs(peaks, "j")}));
  const ir::Shape shape{kShortlistSize, runs};
  const ir::Value has_rank = b.equal(b.broadcast(b.sum(precedes, "ij", "i"), "j", "ij", shape),
                                     b.broadcast(b.iota(kShortlistSize), "i", "ij", shape));
  const ir::Value best =
      b.reduce(ir::op::Reduce::Kind::Max, b.mul(has_rank, b.broadcast(numbers, "j", "ij", shape)),
               "ij", "i", {});
  std::vector<ir::Value> parts;
  for (std::int64_t rank = 0; rank < kShortlistSize; ++rank) {
    const ir::Value number = b.reshape(b.slice(best, 0, rank, 1), {});
    parts.push_back(b.gather(grouped, b.convert(number, ir::Element::I32)));
  }
  const std::int64_t whole = runs * search::kTokensPerPeak;
  if (const std::int64_t rest = b.type(scores).shape[0] - whole; rest > 0)
    parts.push_back(b.slice(scores, 0, whole, rest));
  b.graph().outputs.push_back({kShortlistRuns, best});
  b.graph().outputs.push_back({kShortlist, b.name(b.concat(parts, 0), kShortlist)});
}

}  // namespace

// Normalises the logits in compiled code, so that search has only to compare them.
ir::Graph prediction_graph(const Run& run, const std::vector<std::string>& watched, bool for_gpu) {
  if (!run.codec.target()) {
    throw UserError(fmt::format("`{}` is a loss alone, so it predicts nothing; use `heed score`",
                                run.interface().name));
  }
  ir::Graph graph = run.model.graph(frontend::Mode::Predict, watched);
  if (const std::vector<std::string> late = late_watches(graph); !late.empty()) {
    throw UserError(fmt::format(
        "`{}` is known only once the whole target is, so it cannot be watched in decoding",
        late[0]));
  }
  const ir::Value logits = std::ranges::find(graph.outputs, "logits", &ir::Output::name)->value;
  ir::Builder builder(graph);
  const ir::Value normalised = builder.sub(logits, builder.logsumexp(logits, "i", ""));
  std::erase_if(graph.outputs,
                [](const ir::Output& output) { return !output.name.starts_with(kWatchPrefix); });
  if (const std::int64_t runs = builder.type(logits).shape[0] / search::kTokensPerPeak; runs > 0) {
    const ir::Value whole = builder.slice(normalised, 0, 0, runs * search::kTokensPerPeak);
    const ir::Value grouped = builder.reshape(whole, {runs, search::kTokensPerPeak});
    const ir::Value peaks =
        builder.name(builder.reduce(ir::op::Reduce::Kind::Max, grouped, "ij", "i", {}), kPeaks);
    graph.outputs.push_back({kPeaks, peaks});
    if (for_gpu && graph.stepped && runs > kShortlistSize)
      add_shortlist(builder, normalised, grouped, peaks);
  }
  graph.outputs.push_back({kLogProbabilities, normalised});
  return graph;
}

std::vector<std::string> predictable_watches(const Run& run) {
  std::vector<std::string> names;
  if (!run.codec.target()) return names;
  for (const frontend::Watch& watch : run.interface().watches) names.push_back(watch.name);
  for (const std::string& late : late_watches(run.model.graph(frontend::Mode::Predict, names)))
    std::erase(names, late);
  return names;
}

std::optional<std::string> alignment_watch(const Run& run) {
  return find_alignment(prediction_graph(run, predictable_watches(run)), run.codec);
}

Network compile_network(const Run& run, const Weights& weights, Engine& engine,
                        const std::vector<std::string>& watched) {
  ir::Graph graph = prediction_graph(run, watched, engine.options().gpu.has_value());
  Executable executable = engine.build(graph, [](CompileOptions& options) {
    options.beams = true;
    options.unchecked = {kShortlist, kShortlistRuns};
  });
  weights.bind(executable);
  return {{&run.codec, run.interface().task, run.target_lengths},
          std::move(graph),
          std::move(executable)};
}

Network::Network(const Run& run, const Weights& weights, Engine& engine,
                 const std::vector<std::string>& watched)
    : Network(compile_network(run, weights, engine, watched)) {
  refresh();
}

}  // namespace heed::runtime
