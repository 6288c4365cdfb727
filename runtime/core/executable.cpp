#include "runtime/core/executable.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "ir/compiled.h"
#include "ir/error.h"
#include "runtime/core/grouping.h"
#include "runtime/core/layout.h"
#include "runtime/core/memory.h"
#include "runtime/core/row_list.h"

namespace heed::runtime {

using namespace ir;
using Space = Buffer::Space;

class Executable::State {
 public:
  State(std::shared_ptr<const Compiled> compiled, Team& team)
      : compiled_(std::move(compiled)),
        plan_(compiled_->plan),
        graph_(plan_.graph),
        team_(team),
        addresses_(graph_.size()),
        ends_(graph_.size()) {
    for (const auto& [value, buffer] : plan_.buffers) {
      if (const auto* input = graph_[value].as<op::Input>()) inputs_[input->name] = value;
      if (const auto* parameter = graph_[value].as<op::Parameter>())
        inputs_[parameter->name] = value;
    }
    for (const Output& output : graph_.outputs) outputs_[output.name] = output.value;
    for (std::size_t kernel = 0; kernel < plan_.kernels.size(); ++kernel) {
      const RowList list(graph_, compiled_->entries[kernel].grid, plan_.kernels[kernel].bound);
      list_of_.push_back(std::ranges::find_if(
                             lists_, [&](const RowList& other) { return other.same_rows(list); }) -
                         lists_.begin());
      if (list_of_.back() == lists_.size()) lists_.push_back(list);
    }
    frame_.buffers = addresses_.data();
    frame_.fault = &fault_;
    lay_out(Space::Prepared, prepared_);
    scratch_bytes_ = round_up(compiled_->work_bytes + 1, kPage);
    reserve(scratch_, scratch_bytes_ * team_.size());
  }

  void bind(const std::string& name, void* data) {
    for (const auto* named : {&inputs_, &outputs_}) {
      const auto found = named->find(name);
      if (found == named->end()) continue;
      require(plan_.buffers.at(found->second).space == Space::External,
              "a value with rows is filled through a view");
      addresses_[found->second] = reinterpret_cast<std::uintptr_t>(data);
    }
  }

  void prepare() {
    execute(plan_.prepare);
    count_work(plan_.prepare, batch_);
  }

  void resize(const BatchShape& batch) {
    require(batch.size > 0 && batch.lengths.size() == graph_.lengths.size(),
            "a batch lacks a length");
    batch_ = batch;
    for (RowList& list : lists_) list.forget();
    frame_.extents[kBatch] = batch.size;
    for (IndexId index = 1; index < graph_.indices.size(); ++index) {
      const std::vector<std::int32_t>& lengths = batch_.lengths[graph_.indices[index].length];
      require(lengths.size() == batch.size && std::ranges::min(lengths) > 0, "a sequence is empty");
      frame_.extents[index] = std::ranges::max(lengths);
      frame_.lengths[index] = lengths.data();
    }
    lay_out(Space::Arena, arena_);
    scratch_bytes_ = round_up(assign_offsets(Space::Scratch, compiled_->work_bytes) + 1, kPage);
    reserve(scratch_, scratch_bytes_ * team_.size());
  }

  bool has(const std::string& name) const {
    return inputs_.contains(name) || outputs_.contains(name);
  }

  View view(const std::string& name) const {
    const auto& named = outputs_.contains(name) ? outputs_ : inputs_;
    require(named.contains(name), "the program has no such input or output");
    return view(named.at(name));
  }

  View view(Value value) const {
    const Buffer& buffer = plan_.buffers.at(value);
    require(buffer.space == Space::Arena, "a value without rows is bound, not viewed");
    View view{arena_.data() +
              (addresses_[value] - reinterpret_cast<std::uintptr_t>(arena_.data()))};
    for (const IndexId index : array_order(graph_[value].type.rows))
      view.strides.push_back(stride(buffer, index));
    return view;
  }

  void run(std::uint64_t key) {
    frame_.key = key;
    ancestors_.clear();
    for (std::int64_t row = 0;
         graph_.beam && row < frame_.extents[kBatch] * frame_.extents[*graph_.beam]; ++row) {
      ancestors_.insert(ancestors_.end(), frame_.extents[graph_.stepped.value()],
                        static_cast<std::int32_t>(row % frame_.extents[*graph_.beam]));
    }
    frame_.ancestors = ancestors_.data();
    execute(plan_.run);
    count_work(plan_.run, batch_);
  }

  void step(std::int64_t position) {
    const auto loop =
        std::ranges::find_if(plan_.run, [&](const Step& step) { return is_stepped(step); });
    require(loop != plan_.run.end() && position >= 0 && position < frame_.extents[loop->index],
            "there is no such step");
    frame_.positions[loop->index] = position;
    execute(loop->body);
    if (profile_) count_step(*loop, position);
  }

  void reorder(std::int64_t position, std::span<const std::int32_t> parents) {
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

  void use_beams(std::int64_t example, std::int32_t beams) {
    require(beams > 0 && beams <= frame_.extents[graph_.beam.value()],
            "there are not that many beams");
    if (std::exchange(batch_.lengths[graph_.indices[*graph_.beam].length].at(example), beams) ==
        beams)
      return;
    for (RowList& list : lists_) list.forget();
  }

  void retire(std::int64_t example, std::int64_t position) {
    std::int32_t& length =
        batch_.lengths[graph_.indices[graph_.stepped.value()].length].at(example);
    length = std::min(length, static_cast<std::int32_t>(position + 1));
    for (RowList& list : lists_) list.forget();
  }

  void poison() {
    for (const Memory* memory : {&arena_, &scratch_})
      std::fill_n(memory->data(), memory->size(), std::byte{0xFF});
  }

  std::shared_ptr<const std::vector<KernelProfile>> start_profile() {
    profile_ = std::make_shared<std::vector<KernelProfile>>();
    for (const Kernel& kernel : plan_.kernels)
      profile_->push_back({kernel.name, graph_.describe(kernel_location(plan_, kernel))});
    return profile_;
  }

 private:
  static constexpr std::int64_t kPage = 4096;

  std::int64_t extent(const Buffer& buffer, IndexId index) const {
    return buffer.ring.has(index) ? 2 : frame_.extents[index];
  }

  std::int64_t stride(const Buffer& buffer, IndexId index) const {
    if (!buffer.rows.has(index)) return 0;
    std::int64_t stride = buffer.row_bytes;
    for (IndexId inner = index + 1; index != kBatch && inner < graph_.indices.size(); ++inner) {
      if (buffer.rows.has(inner)) stride *= extent(buffer, inner);
    }
    return index == kBatch ? stride : stride * frame_.extents[kBatch];
  }

  std::int64_t assign_offsets(Space space, std::int64_t start) {
    return runtime::assign_offsets(plan_, space, frame_.extents, start, addresses_, ends_);
  }

  // Pages cost nothing until they are touched, so there is room to spare for a longer batch.
  static void reserve(Memory& memory, std::int64_t bytes) {
    if (memory.size() >= bytes) return;
    if (static_cast<double>(bytes) > usable_bytes()) {
      throw UserError(
          fmt::format("this batch needs {:.1f} GiB, but there is {:.1f} GiB of memory; use a "
                      "smaller batch or shorter sequences",
                      static_cast<double>(bytes) / kGibibyte, usable_bytes() / kGibibyte));
    }
    memory = {};
    memory = Memory(bytes + bytes / 2);
  }

  void lay_out(Space space, Memory& memory) {
    reserve(memory, assign_offsets(space, 0));
    for (const auto& [value, buffer] : plan_.buffers) {
      if (buffer.space == space)
        addresses_[value] += reinterpret_cast<std::uintptr_t>(memory.data());
    }
  }

  bool is_stepped(const Step& step) const {
    return !step.body.empty() && step.index == graph_.stepped;
  }

  void execute(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (step.body.empty()) launch(step.kernel);
      const std::int64_t count =
          step.body.empty() || is_stepped(step) ? 0 : frame_.extents[step.index];
      for (std::int64_t i = 0; i < count; ++i) {
        frame_.positions[step.index] = step.reverse ? count - 1 - i : i;
        execute(step.body);
      }
    }
  }

  void count_work(const std::vector<Step>& steps, const BatchShape& batch, double sign = 1) {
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
  void count_step(const Step& loop, std::int64_t position) {
    BatchShape batch = batch_;
    for (const std::int64_t steps : {position + 1, position}) {
      for (std::int32_t& length : batch.lengths[graph_.indices[loop.index].length])
        length = std::min(length, static_cast<std::int32_t>(steps));
      count_work(loop.body, batch, steps == position ? -1 : 1);
    }
  }

  void launch(int kernel) {
    for (const auto* values : {&plan_.kernels[kernel].reads, &plan_.kernels[kernel].writes}) {
      for (const Value value : *values)
        require(addresses_[value] != 0, "an input, parameter or output is not bound");
    }
    const Value first = plan_.kernels[kernel].sweeps[0].items[0].value;
    if (const auto* op = graph_[first].as<op::Distinct>()) {
      batch_.distinct[op->token] =
          groupings_[first].run(*op, view(graph_[first].operands[0]), view(first), frame_);
      for (RowList& list : lists_) list.forget();
      return;
    }
    entry_ = &compiled_->entries[kernel];
    lists_[list_of_[kernel]].publish(frame_);
    const std::int64_t tasks = cut_into_tasks(entry_->grid, team_.size(), frame_);
    const auto start = std::chrono::steady_clock::now();
    team_.run(
        tasks,
        [](const void* context, std::int64_t task, int thread) {
          const auto& self = *static_cast<const State*>(context);
          self.entry_->run(&self.frame_, task, self.scratch_.data() + thread * self.scratch_bytes_);
        },
        this);
    if (profile_)
      (*profile_)[kernel].seconds +=
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (fault_ == 0) return;
    const std::int64_t fault = std::exchange(fault_, 0);
    throw outside_table(graph_, static_cast<Value>(fault >> 32) - 1,
                        static_cast<std::int32_t>(fault));
  }

  std::shared_ptr<const Compiled> compiled_;
  const Plan& plan_;
  const Graph& graph_;
  Team& team_;
  std::map<std::string, Value> inputs_;
  std::map<std::string, Value> outputs_;
  BatchShape batch_;
  std::vector<std::uintptr_t> addresses_;
  std::vector<std::int64_t> ends_;
  Memory prepared_;
  Memory arena_;
  Memory scratch_;
  std::int64_t scratch_bytes_ = 0;
  std::map<Value, Grouping> groupings_;
  std::vector<RowList> lists_;
  std::vector<std::size_t> list_of_;  // By kernel.
  std::vector<std::int32_t> ancestors_;
  std::vector<std::int32_t> spare_;
  Frame frame_;
  const Entry* entry_ = nullptr;
  std::int64_t fault_ = 0;
  std::shared_ptr<std::vector<KernelProfile>> profile_;
};

Executable::Executable(std::shared_ptr<const Compiled> compiled, Team& team)
    : state_(std::make_unique<State>(std::move(compiled), team)) {}
Executable::~Executable() = default;
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;

void Executable::bind(const std::string& name, void* data) { state_->bind(name, data); }
void Executable::prepare() { state_->prepare(); }
void Executable::resize(const BatchShape& batch) { state_->resize(batch); }
bool Executable::has(const std::string& name) const { return state_->has(name); }
View Executable::view(const std::string& name) const { return state_->view(name); }
void Executable::run(std::uint64_t key) { state_->run(key); }
void Executable::step(std::int64_t position) { state_->step(position); }
void Executable::reorder(std::int64_t position, std::span<const std::int32_t> parents) {
  state_->reorder(position, parents);
}
void Executable::use_beams(std::int64_t example, std::int32_t beams) {
  state_->use_beams(example, beams);
}
void Executable::retire(std::int64_t example, std::int64_t position) {
  state_->retire(example, position);
}
void Executable::poison() { state_->poison(); }
std::shared_ptr<const std::vector<KernelProfile>> Executable::start_profile() {
  return state_->start_profile();
}

}  // namespace heed::runtime
