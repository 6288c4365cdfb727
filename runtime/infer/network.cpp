// Drives a model's prediction program, and keeps what it watches for every step and row.
#include "runtime/infer/network.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/verify.h"
#include "runtime/search/search.h"

namespace heed::runtime {
namespace {

constexpr const char* kLogProbabilities = "log_probabilities";
constexpr const char* kPeaks = "peaks";
constexpr std::string_view kWatchPrefix = "watch.";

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

// Normalises the logits in compiled code, so that search has only to compare them.
ir::Graph prediction_graph(const Run& run, const std::vector<std::string>& watched) {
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
    graph.outputs.push_back(
        {kPeaks,
         builder.name(builder.reduce(ir::op::Reduce::Kind::Max, grouped, "ij", "i", {}), kPeaks)});
  }
  graph.outputs.push_back({kLogProbabilities, normalised});
  return graph;
}

struct Extent {
  std::int64_t size = 0;
  std::int64_t stride = 0;
};

void append_values(const std::byte* data, std::span<const Extent> extents, ir::Element element,
                   std::vector<double>& values) {
  if (extents.empty()) {
    values.push_back(element == ir::Element::I32 ? *reinterpret_cast<const std::int32_t*>(data)
                                                 : double{*reinterpret_cast<const float*>(data)});
    return;
  }
  for (std::int64_t i = 0; i < extents[0].size; ++i) {
    append_values(data + i * extents[0].stride, extents.subspan(1), element, values);
  }
}

}  // namespace

std::vector<std::string> predictable_watches(const Run& run) {
  std::vector<std::string> names;
  if (!run.codec.target()) return names;
  for (const frontend::Watch& watch : run.interface().watches) names.push_back(watch.name);
  for (const std::string& late : late_watches(run.model.graph(frontend::Mode::Predict, names)))
    std::erase(names, late);
  return names;
}

Network::Network(const Run& run, const Weights& weights, Engine& engine,
                 const std::vector<std::string>& watched)
    : run_(run),
      graph_(prediction_graph(run, watched)),
      executable_(engine.build(graph_, [](CompileOptions& options) { options.beams = true; })),
      classes_(graph_[graph_.outputs.back().value].type.shape[0]) {
  for (const ir::Output& output : graph_.outputs) {
    if (!output.name.starts_with(kWatchPrefix)) continue;
    const ir::Type& type = graph_[output.value].type;
    watches_.push_back({output.name.substr(kWatchPrefix.size()), type,
                        graph_.stepped && type.rows.has(*graph_.stepped)});
  }
  weights.bind(executable_);
  refresh();
}

void Network::start(std::span<const Example> examples, int width, int steps) {
  width_ = width;
  shape_ = batch_shape(run_.codec.fields, examples);
  if (graph_.stepped) {
    std::ranges::fill(shape_.lengths[graph_.indices[*graph_.stepped].length], steps);
    shape_.lengths.emplace_back(examples.size(), width);
  }
  executable_.resize(shape_);
  write_inputs(executable_, run_.codec.fields, examples);
  executable_.run();
  log_probabilities_ = executable_.view(Side::Output, kLogProbabilities);
  if (executable_.has(Side::Output, kPeaks)) peaks_ = executable_.view(Side::Output, kPeaks);
  for (Watch& watch : watches_) watch.history.clear();
  if (!graph_.stepped) record(0);
}

void Network::step(std::int64_t position, std::span<const std::int32_t> parents,
                   std::span<const text::Id> previous) {
  if (position > 0 && width_ > 1) executable_.reorder(position - 1, parents);
  if (executable_.has(Side::Input, "previous")) {
    const View input = executable_.view(Side::Input, "previous");
    for (std::int64_t row = 0; row < std::ssize(previous); ++row) {
      *input.at<text::Id>({row / width_, position, row % width_}) = previous[row];
    }
  }
  executable_.step(position);
  record(position);
}

std::span<const float> Network::log_probabilities(std::int64_t row, std::int64_t position) const {
  const View& view = log_probabilities_;
  const float* values = graph_.stepped ? view.at<float>({row / width_, position, row % width_})
                        : position > 0 ? view.at<float>({row, position})
                                       : view.at<float>({row});
  return {values, static_cast<std::size_t>(classes_)};
}

std::span<const float> Network::peaks(std::int64_t row) const {
  if (peaks_.data == nullptr) return {};
  return {peaks_.at<float>({row / width_, 0, row % width_}),
          static_cast<std::size_t>(classes_ / search::kTokensPerPeak)};
}

void Network::record(std::int64_t position) {
  for (Watch& watch : watches_) {
    if (!watch.stepped && position > 0) continue;
    std::vector<Array>& rows = watch.history.emplace_back();
    for (std::int64_t row = 0; row < shape_.size * width_; ++row) {
      rows.push_back(read(watch, row, position));
    }
  }
}

Array Network::read(const Watch& watch, std::int64_t row, std::int64_t position) const {
  const View view = executable_.view(Side::Output, std::string(kWatchPrefix) + watch.name);
  const std::int64_t example = row / width_;
  // In decoding every output has the stepped index, and then the beam as its last row.
  const ir::Rows rows = watch.type.rows | (graph_.stepped ? ir::Rows{*graph_.stepped} : ir::Rows{});
  Array array;
  std::vector<Extent> extents;
  std::size_t axis = 0;
  for (const ir::IndexId id : rows.list()) {
    ++axis;
    if (id == graph_.stepped) continue;
    const ir::Index& index = graph_.indices[id];
    const bool past = index.parent && index.parent == graph_.stepped;
    array.shape.push_back(past ? position + 1 : shape_.lengths[index.length][example]);
    extents.push_back({array.shape.back(), view.strides[axis]});
  }
  array.shape.insert(array.shape.end(), watch.type.shape.begin(), watch.type.shape.end());
  extents.push_back({ir::element_count(watch.type.shape), sizeof(float)});
  append_values(view.at<std::byte>({example}) + row % width_ * view.strides.back(), extents,
                watch.type.element, array.values);
  return array;
}

Watches Network::watched(std::span<const std::int32_t> rows) const {
  Watches result;
  for (const Watch& watch : watches_) {
    Watched& watched = result[watch.name] = {watch.stepped};
    for (std::size_t step = 0; step < (watch.stepped ? rows.size() : 1); ++step) {
      watched.arrays.push_back(watch.history[step][rows[step]]);
    }
  }
  return result;
}

std::optional<std::string> Network::alignment() const {
  const std::optional<std::size_t> source = run_.codec.source();
  std::optional<std::string> found;
  for (const Watch& watch : watches_) {
    if (!source || !watch.stepped) continue;
    const auto others = (watch.type.rows - ir::Rows{*graph_.stepped}).list();
    if (others.size() == 1 &&
        graph_.indices[others[0]].length == run_.codec.fields[*source].length) {
      found = watch.name;
    }
  }
  return found;
}

}  // namespace heed::runtime
