#include "driver/decoding.h"

#include <fmt/core.h>
#include <algorithm>
#include <utility>
#include "ir/builder.h"
#include "ir/verify.h"

namespace heed::driver {
namespace {

bool is_watch(const ir::Output& output) { return output.port.role == ir::Port::Role::Watch; }

// The watched values that depend on all of a stepped graph's steps, or on later ones.
std::vector<std::string> unwatchable(const ir::Graph& graph) {
  std::vector<bool> needs_future(graph.size());
  for (bool changed = graph.stepped.has_value(); std::exchange(changed, false);) {
    for (ir::Value value = 0; value < graph.size(); ++value) {
      const auto looks_ahead = [&](ir::Value x) {
        return needs_future[x] || (graph[x].type.rows.has(*graph.stepped) &&
                                   !ir::is_causal(graph, graph[value], *graph.stepped, false));
      };
      if (!needs_future[value] && std::ranges::any_of(graph[value].operands, looks_ahead))
        changed = needs_future[value] = true;
    }
  }
  std::vector<std::string> names;
  for (const ir::Output& output : graph.outputs) {
    if (needs_future[output.value] && is_watch(output)) names.push_back(output.port.name);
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
  const std::int64_t whole = runs * kTokensPerPeak;
  if (const std::int64_t rest = b.type(scores).shape[0] - whole; rest > 0)
    parts.push_back(b.slice(scores, 0, whole, rest));
  b.graph().outputs.push_back({shortlist_runs_port(), best});
  b.graph().outputs.push_back({shortlist_port(), b.name(b.concat(parts, 0), "shortlist")});
}

}  // namespace

void require_target(const frontend::Interface& interface) {
  if (!interface.target.empty()) return;
  throw UserError(fmt::format(
      "`{}` is a loss alone, so it has no target to predict; use `heed score`", interface.name));
}

// Normalises the logits in compiled code, so that search has only to compare them.
ir::Graph decoding_graph(const frontend::Model& model, const std::vector<std::string>& watched,
                         bool for_gpu) {
  require_target(model.interface());
  ir::Graph graph = model.graph(frontend::Mode::Predict, watched);
  if (const std::vector<std::string> names = unwatchable(graph); !names.empty()) {
    throw UserError(fmt::format(
        "`{}` is known only once the whole target is, so it cannot be watched in decoding",
        names[0]));
  }
  const ir::Value logits = graph.find_output(ir::Port::logits())->value;
  ir::Builder builder(graph);
  const ir::Value normalised = builder.sub(logits, builder.logsumexp(logits, "i", ""));
  std::erase_if(graph.outputs, [](const ir::Output& output) { return !is_watch(output); });
  if (const std::int64_t runs = builder.type(logits).shape[0] / kTokensPerPeak; runs > 0) {
    const ir::Value whole = builder.slice(normalised, 0, 0, runs * kTokensPerPeak);
    const ir::Value grouped = builder.reshape(whole, {runs, kTokensPerPeak});
    const ir::Value peaks =
        builder.name(builder.reduce(ir::op::Reduce::Kind::Max, grouped, "ij", "i", {}), "peaks");
    graph.outputs.push_back({peaks_port(), peaks});
    if (for_gpu && graph.stepped && runs > kShortlistSize)
      add_shortlist(builder, normalised, grouped, peaks);
  }
  graph.outputs.push_back({log_probabilities_port(), normalised});
  return graph;
}

std::vector<std::string> predictable_watches(const frontend::Model& model) {
  std::vector<std::string> names;
  if (model.interface().target.empty()) return names;
  for (const frontend::Watch& watch : model.interface().watches) names.push_back(watch.name);
  for (const std::string& name : unwatchable(model.graph(frontend::Mode::Predict, names)))
    std::erase(names, name);
  return names;
}

void for_decoding(CompileOptions& options) {
  options.beams = true;
  options.unchecked = {shortlist_port(), shortlist_runs_port()};
}

}  // namespace heed::driver
