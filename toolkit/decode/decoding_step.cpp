#include "toolkit/decode/decoding_step.h"

#include <algorithm>

namespace heed::toolkit {

DecodingStep::DecodingStep(const DecodingProgram& program, runtime::ThreadPool& pool,
                           std::shared_ptr<runtime::WeightStore> weights)
    : graph_(program.graph),
      executable_(program.program, pool, std::move(weights)),
      classes_(graph_[graph_.find_output(driver::log_probabilities_port())->value].type.shape[0]),
      previous_(find(ir::Port::previous())),
      log_probabilities_(find(driver::log_probabilities_port())),
      peaks_(find(driver::peaks_port())),
      shortlist_(find(driver::shortlist_port())),
      shortlist_runs_(find(driver::shortlist_runs_port())) {
  for (const ir::Output& output : graph_.outputs) {
    if (output.port.role != ir::Port::Role::Watch) continue;
    const ir::Type& type = graph_[output.value].type;
    watches_.push_back(
        {output.port.name, find(output.port), type, stepped() && type.rows.has(*graph_.stepped)});
  }
  if (has_shortlist()) executable_.defer(log_probabilities_.port);
}

DecodingStep::Place DecodingStep::find(const ir::Port& port) const {
  const std::optional<runtime::PortHandle> found = executable_.find(port);
  return found ? Place{true, *found} : Place{};
}

void DecodingStep::start(const runtime::Inputs& inputs, int width, int steps) {
  width_ = width;
  shape_ = inputs.batch;
  if (stepped()) {
    std::ranges::fill(shape_.lengths[graph_.indices[*graph_.stepped].length], steps);
    shape_.lengths.emplace_back(shape_.size, width);
  }
  executable_.resize(shape_);
  executable_.write(inputs);
  if (stepped()) ancestry_ = Ancestry(executable_.ancestors(), shape_.size * width, width);
  executable_.run();
  for (Place* place : {&previous_, &log_probabilities_, &peaks_, &shortlist_, &shortlist_runs_}) {
    if (place->exists) place->view = executable_.view(place->port);
  }
  for (Watch& watch : watches_) {
    watch.place.view = executable_.view(watch.place.port);
    watch.history.clear();
  }
  if (!stepped()) record(0);
}

void DecodingStep::step(std::int64_t position, std::span<const std::int32_t> parents,
                        std::span<const text::Id> previous) {
  if (position > 0 && width_ > 1) ancestry_.reorder(position - 1, parents);
  for (std::int64_t row = 0; row < std::ssize(previous); ++row)
    *previous_.view.at<text::Id>({row / width_, position, row % width_}) = previous[row];
  executable_.step(position);
  record(position);
}

std::span<const float> DecodingStep::log_probabilities(std::int64_t row, std::int64_t position) {
  if (has_shortlist()) executable_.fetch(log_probabilities_.port);
  const runtime::View& view = log_probabilities_.view;
  const float* values = stepped()      ? view.at<float>({row / width_, position, row % width_})
                        : position > 0 ? view.at<float>({row, position})
                                       : view.at<float>({row});
  return {values, static_cast<std::size_t>(classes_)};
}

std::span<const float> DecodingStep::peaks(std::int64_t row) const {
  if (peaks_.view.data == nullptr) return {};
  return {peaks_.view.at<float>({row / width_, 0, row % width_}),
          static_cast<std::size_t>(classes_ / driver::kTokensPerPeak)};
}

search::Shortlist DecodingStep::shortlist(std::int64_t row) const {
  constexpr std::int64_t kRun = driver::kTokensPerPeak;
  const float* values = shortlist_.view.at<float>({row / width_, 0, row % width_});
  const float* numbers = shortlist_runs_.view.at<float>({row / width_, 0, row % width_});
  search::Shortlist list;
  for (std::int64_t i = 0; i < driver::kShortlistSize; ++i, values += kRun)
    list.runs.push_back({static_cast<text::Id>(numbers[i] * kRun), {values, kRun}});
  list.rest = std::ranges::max(list.runs.back().log_probabilities);
  std::ranges::sort(list.runs, {}, &search::Shortlist::Run::first);
  list.runs.push_back({static_cast<text::Id>(classes_ / kRun * kRun),
                       {values, static_cast<std::size_t>(classes_ % kRun)}});
  return list;
}

void DecodingStep::record(std::int64_t position) {
  for (Watch& watch : watches_) {
    if (!watch.stepped && position > 0) continue;
    std::vector<runtime::Tensor>& rows = watch.history.emplace_back();
    for (std::int64_t row = 0; row < shape_.size * width_; ++row)
      rows.push_back(read(watch, row, position));
  }
}

runtime::Tensor DecodingStep::read(const Watch& watch, std::int64_t row,
                                   std::int64_t position) const {
  const runtime::View& view = watch.place.view;
  const std::int64_t example = row / width_;
  // In decoding every output has the stepped index, and then the beam as its last row.
  const ir::Rows rows = watch.type.rows | (stepped() ? ir::Rows{*graph_.stepped} : ir::Rows{});
  runtime::Tensor values{
      .type = runtime::dtype_of(watch.type.element),
      .data = view.at<std::byte>({example}) + row % width_ * view.strides.back()};
  std::size_t axis = 0;
  for (const ir::IndexId id : rows.list()) {
    ++axis;
    if (id == graph_.stepped) continue;
    const ir::Index& index = graph_.indices[id];
    const bool past = index.parent && index.parent == graph_.stepped;
    values.shape.push_back(past ? position + 1 : shape_.lengths[index.length][example]);
    values.strides.push_back(view.strides[axis]);
  }
  ir::Shape whole = values.shape;
  whole.insert(whole.end(), watch.type.shape.begin(), watch.type.shape.end());
  values.shape.push_back(ir::element_count(watch.type.shape));
  values.strides.push_back(sizeof(float));
  runtime::Tensor copied = clone(values, runtime::DType::F64);
  copied.shape = whole;
  return copied;
}

Watches DecodingStep::watched(std::span<const std::int32_t> rows) const {
  Watches result;
  for (const Watch& watch : watches_) {
    Watched& watched = result[watch.name] = {watch.stepped};
    for (std::size_t step = 0; step < (watch.stepped ? rows.size() : 1); ++step)
      watched.arrays.push_back(watch.history[step][rows[step]]);
  }
  return result;
}

}  // namespace heed::toolkit
