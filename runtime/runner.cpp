#include "runtime/runner.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/error.h"

namespace heed::runtime {

using namespace ir;
using Space = Buffer::Space;

Runner::Runner(const Program& program)
    : compiled_(program.code),
      plan_(compiled_->plan),
      graph_(plan_.graph),
      profile_(program.profile),
      bound_(graph_.size()) {
  for (const auto& [value, buffer] : plan_.buffers) {
    if (graph_[value].is<op::Parameter>()) parameters_.push_back(value);
    if (!graph_[value].is<op::Input>()) continue;
    inputs_.push_back(value);
    ports_[*graph_[value].port()] = value;
  }
  for (const Output& output : graph_.outputs) ports_[output.port] = output.value;
  survey_steps();
}

// Finds the first step that needs a cotangent, and the last that touches each output.
void Runner::survey_steps() {
  first_backward_ = plan_.run.size();
  std::map<Value, std::size_t> written;
  std::map<Value, std::size_t> touched;
  for (std::size_t i = 0; i < plan_.run.size(); ++i) {
    for (const int kernel : kernels_of(plan_.run[i])) {
      for (const Value value : plan_.kernels[kernel].writes) written[value] = touched[value] = i;
      for (const Value value : plan_.kernels[kernel].reads) {
        touched[value] = i;
        if (graph_[value].is_cotangent()) first_backward_ = std::min(first_backward_, i);
      }
    }
  }
  finished_.resize(plan_.run.size());
  for (const Output& output : graph_.outputs) {
    finished_.at(touched.at(output.value)).push_back(output.value);
    if (written.at(output.value) >= first_backward_) backward_outputs_.insert(output.value);
  }
}

void Runner::use(std::shared_ptr<WeightStore> weights) {
  if (weights == weights_) return;
  weights_ = std::move(weights);
  prepared_version_ = 0;
}

std::optional<PortHandle> Runner::find(const Port& port) const {
  const auto found = ports_.find(port);
  return found == ports_.end() ? std::nullopt : std::optional(PortHandle{found->second});
}

void Runner::bind(Value value, const View& array) {
  require(must_bind(value) && plan_.buffers.at(value).rows.size() == array.strides.size(),
          "a value with rows is filled through a view, or bound with its strides");
  require(!array.on_device || compiled_->device, "a processor cannot read a GPU's memory");
  bound_[value] = array;
}

void Runner::prepare() {
  if (prepared_version_ == weights_->version()) return;
  const std::scoped_lock lock(weights_->mutex());
  follow_weights(prepared_version_ == 0);
  prepared_version_ = weights_->version();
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
  if (graph_.beam)
    ancestors_.assign(
        batch.size * frame_.extents[*graph_.beam] * frame_.extents[graph_.stepped.value()], 0);
  frame_.ancestors = ancestors_.data();
  lay_out();
}

void Runner::write(const Inputs& inputs, bool cotangents) {
  for (const Value value : inputs_) {
    const Node& node = graph_[value];
    const bool by_steps = graph_.stepped && node.type.rows.has(*graph_.stepped) &&
                          !inputs.tensors.contains(node.as<op::Input>()->name);
    if (node.is_cotangent() != cotangents || by_steps) continue;
    const Tensor& given = inputs.of(node);
    const std::size_t features = node.type.shape.size();
    const Tensor usable =
        conform(must_bind(value) ? given : to_host(given), dtype_of(node.type.element), features);
    if (!must_bind(value)) {
      copy_in(value, usable);
      continue;
    }
    if (usable.data != given.data) converted_[value] = usable;
    bind(value, usable.view(features));
  }
}

// Only the rows that are not padding.
void Runner::copy_in(Value input, const Tensor& tensor) {
  const Type& type = graph_[input].type;
  const View from = tensor.view(type.shape.size());
  const View to = view(input);
  const std::vector<IndexId> order = array_order(type.rows);
  const std::int64_t bytes = element_count(type.shape) * byte_size(type.element);
  Point point(graph_.indices.size());
  const auto walk = [&](const auto& self, std::size_t axis, const std::byte* source,
                        std::byte* place) -> void {
    if (axis == order.size()) return static_cast<void>(std::memcpy(place, source, bytes));
    const std::int64_t count = extent(graph_, batch_, order[axis], point);
    for (std::int64_t& i = point[order[axis]] = 0; i < count; ++i)
      self(self, axis + 1, source + i * from.strides[axis], place + i * to.strides[axis]);
  };
  walk(walk, 0, from.data, to.data);
}

View Runner::view(Value value) const {
  if (must_bind(value)) return bound_[value];
  const Buffer& buffer = plan_.buffers.at(value);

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
  if (section == Section::Forward) return std::span(plan_.run).first(first_backward_);
  if (section == Section::Backward) return std::span(plan_.run).subspan(first_backward_);
  const auto loop =
      std::ranges::find_if(plan_.run, [&](const Step& step) { return is_stepped(step); });
  require(loop != plan_.run.end(), "the program has no steps");
  return loop->body;
}

// A file that changes during a run may have spoilt it, so it is checked afterwards too.
void Runner::run(Section section) {
  prepare();
  for (const MappedFile* file : files_) file->require_unchanged();
  execute(section);
  for (const MappedFile* file : files_) file->require_unchanged();
}

void Runner::start(std::uint64_t key, std::int64_t first_example) {
  frame_.key = key;
  frame_.first_example = first_example;
  run(Section::Forward);
  count_work(plan_.run, batch_);
}

void Runner::backward() { run(Section::Backward); }

void Runner::announce(std::size_t step) const {
  if (!listener_) return;
  for (const Value output : finished_[step]) listener_({output});
}

void Runner::step(std::int64_t position) {
  require(graph_.stepped && position >= 0 && position < frame_.extents[*graph_.stepped],
          "there is no such step");
  frame_.positions[graph_.stepped.value()] = position;
  run(Section::Step);
  if (profile_) count_step(position);
}

void Runner::set_length(IndexId index, std::int64_t example, std::int32_t length) {
  require(length > 0 && length <= frame_.extents[index], "there is no room for that length");
  if (std::exchange(batch_.lengths[graph_.indices[index].length].at(example), length) != length)
    lengths_changed();
}

void Runner::check(std::int64_t& fault) const {
  if (fault == 0) return;
  const std::int64_t word = std::exchange(fault, 0);
  throw outside_table(graph_, static_cast<Value>(word >> 32) - 1, static_cast<std::int32_t>(word));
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
