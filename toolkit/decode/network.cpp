// Drives a model's prediction program, and keeps what it watches for every step and row.
#include "toolkit/decode/network.h"

#include <algorithm>
#include <utility>

namespace heed::runtime {
namespace {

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

std::optional<std::string> find_alignment(const ir::Graph& graph, const Codec& codec) {
  const std::optional<std::size_t> source = codec.source();
  std::optional<std::string> found;
  for (const ir::Output& output : graph.outputs) {
    const ir::Rows rows = graph[output.value].type.rows;
    if (!source || !graph.stepped || !rows.has(*graph.stepped) ||
        !output.name.starts_with(kWatchPrefix))
      continue;
    const auto others = (rows - ir::Rows{*graph.stepped}).list();
    if (others.size() == 1 && graph.indices[others[0]].length == codec.fields[*source].length)
      found = output.name.substr(kWatchPrefix.size());
  }
  return found;
}

Network::Network(const Reading& reading, ir::Graph graph, Executable executable)
    : reading_(reading),
      graph_(std::move(graph)),
      executable_(std::move(executable)),
      classes_(graph_[graph_.outputs.back().value].type.shape[0]) {
  for (const ir::Output& output : graph_.outputs) {
    if (!output.name.starts_with(kWatchPrefix)) continue;
    const ir::Type& type = graph_[output.value].type;
    watches_.push_back({output.name.substr(kWatchPrefix.size()), type,
                        graph_.stepped && type.rows.has(*graph_.stepped)});
  }
  alignment_ = find_alignment(graph_, codec());
  if (executable_.has(Side::Output, kShortlist)) executable_.defer(kLogProbabilities);
}

void Network::start(std::span<const Example> examples, int width, int steps) {
  width_ = width;
  shape_ = batch_shape(codec().fields, examples);
  if (graph_.stepped) {
    std::ranges::fill(shape_.lengths[graph_.indices[*graph_.stepped].length], steps);
    shape_.lengths.emplace_back(examples.size(), width);
  }
  executable_.resize(shape_);
  write_inputs(executable_, codec().fields, examples);
  executable_.run();
  log_probabilities_ = executable_.view(Side::Output, kLogProbabilities);
  if (executable_.has(Side::Output, kPeaks)) peaks_ = executable_.view(Side::Output, kPeaks);
  if (executable_.has(Side::Output, kShortlist)) {
    shortlist_ = executable_.view(Side::Output, kShortlist);
    shortlist_runs_ = executable_.view(Side::Output, kShortlistRuns);
  }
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

std::span<const float> Network::log_probabilities(std::int64_t row, std::int64_t position) {
  if (has_shortlist()) executable_.fetch(kLogProbabilities);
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

search::Shortlist Network::shortlist(std::int64_t row) const {
  constexpr std::int64_t kRun = search::kTokensPerPeak;
  const float* values = shortlist_.at<float>({row / width_, 0, row % width_});
  const float* numbers = shortlist_runs_.at<float>({row / width_, 0, row % width_});
  search::Shortlist list;
  for (std::int64_t i = 0; i < kShortlistSize; ++i, values += kRun)
    list.runs.push_back({static_cast<text::Id>(numbers[i] * kRun), {values, kRun}});
  list.rest = std::ranges::max(list.runs.back().log_probabilities);
  std::ranges::sort(list.runs, {}, &search::Shortlist::Run::first);
  list.runs.push_back({static_cast<text::Id>(classes_ / kRun * kRun),
                       {values, static_cast<std::size_t>(classes_ % kRun)}});
  return list;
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

}  // namespace heed::runtime
