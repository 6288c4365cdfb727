#include "runtime/runner.h"

#include <algorithm>
#include <utility>

#include "ir/error.h"

namespace heed::runtime {

using namespace ir;
using Space = Buffer::Space;

Runner::Runner(std::shared_ptr<const Compiled> compiled)
    : compiled_(std::move(compiled)),
      plan_(compiled_->plan),
      graph_(plan_.graph),
      bound_(graph_.size()) {
  for (const auto& [value, buffer] : plan_.buffers) {
    if (const auto* input = graph_[value].as<op::Input>()) inputs_[input->name] = value;
    if (const auto* parameter = graph_[value].as<op::Parameter>()) inputs_[parameter->name] = value;
  }
  for (const Output& output : graph_.outputs) outputs_[output.name] = output.value;
  survey_steps();
}

// Finds the first step that needs a late input, and the last that touches each output.
void Runner::survey_steps() {
  first_late_ = plan_.run.size();
  std::map<Value, std::size_t> written;
  std::map<Value, std::size_t> touched;
  for (std::size_t i = 0; i < plan_.run.size(); ++i) {
    for (const int kernel : kernels_of(plan_.run[i])) {
      for (const Value value : plan_.kernels[kernel].writes) written[value] = touched[value] = i;
      for (const Value value : plan_.kernels[kernel].reads) {
        touched[value] = i;
        if (graph_[value].is_late()) first_late_ = std::min(first_late_, i);
      }
    }
  }
  finished_.resize(plan_.run.size());
  for (const auto& [name, value] : outputs_) {
    finished_.at(touched.at(value)).push_back(name);
    if (written.at(value) >= first_late_) late_outputs_.insert(value);
  }
}

std::unique_ptr<Runner> Runner::fork(ThreadPool& pool) const {
  std::unique_ptr<Runner> other = sibling(pool);
  for (const auto& [value, buffer] : plan_.buffers) {
    if (buffer.rows.empty()) other->bound_[value] = bound_[value];
  }
  other->profile_ = profile_;
  return other;
}

void Runner::bind(Side side, const std::string& name, const View& array) {
  if (!has(side, name)) return;
  const Value value = named(side).at(name);
  const Buffer& buffer = plan_.buffers.at(value);
  require(buffer.space == Space::External && buffer.rows.size() == array.strides.size(),
          "a value with rows is filled through a view, or bound with its strides");
  require(!array.on_device || compiled_->device, "a processor cannot read a GPU's memory");
  bound_[value] = array;
}

void Runner::prepare() {
  execute(Section::Prepare);
  count_work(plan_.prepare, batch_);
}

void Runner::resize(const BatchShape& batch) {
  require(batch.size > 0 && batch.lengths.size() == graph_.lengths.size(),
          "a batch lacks a length");
  batch_ = batch;
  lengths_changed();
  frame_.extents[kBatch] = batch.size;
  for (IndexId index = 1; index < graph_.indices.size(); ++index) {
    const std::vector<std::int32_t>& lengths = batch_.lengths[graph_.indices[index].length];
    require(lengths.size() == batch.size && std::ranges::min(lengths) > 0, "a sequence is empty");
    const std::int64_t longest = std::ranges::max(lengths);
    frame_.extents[index] = index == graph_.beam ? longest : capacity(longest);
    frame_.lengths[index] = lengths.data();
  }
  lay_out();
}

View Runner::view(Side side, const std::string& name) const {
  require(has(side, name), "the program has no such input or output");
  return view(named(side).at(name));
}

View Runner::view(Value value) const {
  if (!bound_[value].strides.empty()) return bound_[value];
  const Buffer& buffer = plan_.buffers.at(value);
  require(buffer.space == Space::Arena, "a value without rows is bound, not viewed");
  View view{host_address(value)};
  for (const IndexId index : array_order(graph_[value].type.rows))
    view.strides.push_back(stride(buffer, index));
  return view;
}

std::int64_t Runner::stride(const Buffer& buffer, IndexId index) const {
  if (!buffer.rows.has(index)) return 0;
  std::int64_t stride = buffer.row_bytes;
  for (IndexId inner = index + 1; index != kBatch && inner < graph_.indices.size(); ++inner) {
    if (buffer.rows.has(inner)) stride *= buffer.ring.has(inner) ? 2 : frame_.extents[inner];
  }
  return index == kBatch ? stride : stride * frame_.extents[kBatch];
}

std::span<const Step> Runner::steps_of(Section section) const {
  if (section == Section::Prepare) return plan_.prepare;
  if (section == Section::Early) return std::span(plan_.run).first(first_late_);
  if (section == Section::Late) return std::span(plan_.run).subspan(first_late_);
  const auto loop =
      std::ranges::find_if(plan_.run, [&](const Step& step) { return is_stepped(step); });
  require(loop != plan_.run.end(), "the program has no steps");
  return loop->body;
}

void Runner::start(std::uint64_t key, std::int64_t first_example) {
  frame_.key = key;
  frame_.first_example = first_example;
  ancestors_.clear();
  for (std::int64_t row = 0;
       graph_.beam && row < frame_.extents[kBatch] * frame_.extents[*graph_.beam]; ++row) {
    ancestors_.insert(ancestors_.end(), frame_.extents[graph_.stepped.value()],
                      static_cast<std::int32_t>(row % frame_.extents[*graph_.beam]));
  }
  frame_.ancestors = ancestors_.data();
  execute(Section::Early);
  count_work(plan_.run, batch_);
}

void Runner::announce(std::size_t step) const {
  if (!listener_) return;
  for (const std::string& name : finished_[step]) listener_(name);
}

void Runner::step(std::int64_t position) {
  require(graph_.stepped && position >= 0 && position < frame_.extents[*graph_.stepped],
          "there is no such step");
  frame_.positions[graph_.stepped.value()] = position;
  execute(Section::Step);
  if (profile_) count_step(position);
}

void Runner::reorder(std::int64_t position, std::span<const std::int32_t> parents) {
  const std::int64_t width = frame_.extents[graph_.beam.value()];
  const std::int64_t steps = frame_.extents[graph_.stepped.value()];
  require(parents.size() == frame_.extents[kBatch] * width && position < steps,
          "each beam has one parent");
  for (std::int64_t first = 0; first < parents.size(); first += width) {
    const auto lines = ancestors_.begin() + first * steps;
    spare_.assign(lines, lines + width * steps);
    for (std::int64_t beam = 0; beam < width; ++beam) {
      const std::int32_t parent = parents[first + beam];
      require(parent >= 0 && parent < width, "a parent is not a beam");
      std::copy_n(spare_.begin() + parent * steps, position + 1, lines + beam * steps);
    }
  }
}

void Runner::use_beams(std::int64_t example, std::int32_t beams) {
  require(beams > 0 && beams <= frame_.extents[graph_.beam.value()],
          "there are not that many beams");
  if (std::exchange(batch_.lengths[graph_.indices[*graph_.beam].length].at(example), beams) !=
      beams)
    lengths_changed();
}

void Runner::retire(std::int64_t example, std::int64_t position) {
  std::int32_t& length = batch_.lengths[graph_.indices[graph_.stepped.value()].length].at(example);
  length = std::min(length, static_cast<std::int32_t>(position + 1));
  lengths_changed();
}

void Runner::check(std::int64_t& fault) const {
  if (fault == 0) return;
  const std::int64_t word = std::exchange(fault, 0);
  throw outside_table(graph_, static_cast<Value>(word >> 32) - 1, static_cast<std::int32_t>(word));
}

std::shared_ptr<const std::vector<KernelProfile>> Runner::start_profile() {
  profile_ = std::make_shared<std::vector<KernelProfile>>();
  for (const Kernel& kernel : plan_.kernels)
    profile_->push_back({kernel.name, graph_.describe(kernel_location(plan_, kernel))});
  return profile_;
}

void Runner::count_work(std::span<const Step> steps, const BatchShape& batch, double sign) {
  if (!profile_) return;
  for (const Step& step : steps) {
    if (!is_stepped(step)) count_work(step.body, batch, sign);
    if (!step.body.empty()) continue;
    const Work work = kernel_work(plan_, plan_.kernels[step.kernel], batch);
    (*profile_)[step.kernel].work.operations += sign * work.operations;
    (*profile_)[step.kernel].work.bytes += sign * work.bytes;
  }
}

// One step's work is that of the steps up to it, less that of the steps before it.
void Runner::count_step(std::int64_t position) {
  BatchShape batch = batch_;
  for (const std::int64_t steps : {position + 1, position}) {
    for (std::int32_t& length : batch.lengths[graph_.indices[graph_.stepped.value()].length])
      length = std::min(length, static_cast<std::int32_t>(steps));
    count_work(steps_of(Section::Step), batch, steps == position ? -1 : 1);
  }
}

}  // namespace heed::runtime
