#include "runtime/core/executable.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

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
  State(std::shared_ptr<const Compiled> compiled, Team& team, std::shared_ptr<Memory> prepared)
      : compiled_(std::move(compiled)),
        plan_(compiled_->plan),
        graph_(plan_.graph),
        team_(team),
        addresses_(graph_.size()),
        ends_(graph_.size()),
        stride_table_(graph_.size()),
        prepared_(std::move(prepared)) {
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
    frame_.strides = stride_table_.data();
    frame_.fault = &fault_;
    survey_steps();
    lay_out(Space::Prepared, *prepared_);
    scratch_bytes_ = round_up(compiled_->work_bytes + 1, kPage);
    reserve(scratch_, scratch_bytes_ * team_.size());
  }

  std::unique_ptr<State> fork(Team& team) const {
    auto other = std::make_unique<State>(compiled_, team, prepared_);
    for (const auto& [value, buffer] : plan_.buffers) {
      if (buffer.space == Space::External && buffer.rows.empty())
        other->addresses_[value] = addresses_[value];
    }
    other->profile_ = profile_;
    return other;
  }

  void bind(Side side, const std::string& name, const View& array) {
    if (!has(side, name)) return;
    const Value value = named(side).at(name);
    const Buffer& buffer = plan_.buffers.at(value);
    require(buffer.space == Space::External && buffer.rows.size() == array.strides.size(),
            "a value with rows is filled through a view, or bound with its strides");
    addresses_[value] = reinterpret_cast<std::uintptr_t>(array.data);
    if (buffer.rows.empty()) return;
    Given& given = given_[value] = {array};
    auto stride = array.strides.begin();
    for (const IndexId index : array_order(buffer.rows)) given.by_index[index] = *stride++;
    stride_table_[value] = given.by_index.data();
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

  bool has(Side side, const std::string& name) const { return named(side).contains(name); }

  View view(Side side, const std::string& name) const {
    require(has(side, name), "the program has no such input or output");
    return view(named(side).at(name));
  }

  View view(Value value) const {
    if (given_.contains(value)) return given_.at(value).array;
    const Buffer& buffer = plan_.buffers.at(value);
    require(buffer.space == Space::Arena, "a value without rows is bound, not viewed");
    View view{arena_.data() +
              (addresses_[value] - reinterpret_cast<std::uintptr_t>(arena_.data()))};
    for (const IndexId index : array_order(graph_[value].type.rows))
      view.strides.push_back(stride(buffer, index));
    return view;
  }

  void run(std::uint64_t key, std::int64_t first_example) {
    frame_.key = key;
    frame_.first_example = first_example;
    ancestors_.clear();
    for (std::int64_t row = 0;
         graph_.beam && row < frame_.extents[kBatch] * frame_.extents[*graph_.beam]; ++row) {
      ancestors_.insert(ancestors_.end(), frame_.extents[graph_.stepped.value()],
                        static_cast<std::int32_t>(row % frame_.extents[*graph_.beam]));
    }
    frame_.ancestors = ancestors_.data();
    for (std::size_t i = 0; i < first_late_; ++i) {
      execute(std::span(plan_.run).subspan(i, 1));
      if (!listener_) continue;
      for (const std::string& name : finished_[i]) listener_(name);
    }
    count_work(plan_.run, batch_);
  }

  void resume() { execute(std::span(plan_.run).subspan(first_late_)); }
  bool is_late(const std::string& output) const { return late_outputs_.contains(output); }
  void on_output(std::function<void(const std::string&)> listener) {
    listener_ = std::move(listener);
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

  // One of the caller's arrays that has rows.
  struct Given {
    View array;
    std::array<std::int64_t, kMaxIndices> by_index{};
  };

  const std::map<std::string, Value>& named(Side side) const {
    return side == Side::Input ? inputs_ : outputs_;
  }

  void for_each_kernel(const Step& step, const std::function<void(const Kernel&)>& visit) const {
    if (step.body.empty()) visit(plan_.kernels[step.kernel]);
    for (const Step& inner : step.body) for_each_kernel(inner, visit);
  }

  // Finds the first step that needs a late input, and the last that touches each output.
  void survey_steps() {
    first_late_ = plan_.run.size();
    std::map<Value, std::size_t> written;
    std::map<Value, std::size_t> touched;
    for (std::size_t i = 0; i < plan_.run.size(); ++i) {
      for_each_kernel(plan_.run[i], [&](const Kernel& kernel) {
        for (const Value value : kernel.writes) written[value] = touched[value] = i;
        for (const Value value : kernel.reads) {
          touched[value] = i;
          if (graph_[value].is_late()) first_late_ = std::min(first_late_, i);
        }
      });
    }
    finished_.resize(plan_.run.size());
    for (const auto& [name, value] : outputs_) {
      finished_.at(touched.at(value)).push_back(name);
      if (written.at(value) >= first_late_) late_outputs_.insert(name);
    }
  }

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

  void execute(std::span<const Step> steps) {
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
  std::map<Value, Given> given_;
  std::vector<const std::int64_t*> stride_table_;
  std::size_t first_late_ = 0;  // Of the plan's steps.
  std::set<std::string> late_outputs_;
  std::vector<std::vector<std::string>> finished_;  // The outputs, by the last step to touch them.
  std::function<void(const std::string&)> listener_;
  std::shared_ptr<Memory> prepared_;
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
    : state_(std::make_unique<State>(std::move(compiled), team, std::make_shared<Memory>())) {}
Executable::Executable(std::unique_ptr<State> state) : state_(std::move(state)) {}
Executable::~Executable() = default;
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;

Executable Executable::fork(Team& team) const { return Executable(state_->fork(team)); }
void Executable::bind(Side side, const std::string& name, const View& array) {
  state_->bind(side, name, array);
}
void Executable::prepare() { state_->prepare(); }
void Executable::resize(const BatchShape& batch) { state_->resize(batch); }
bool Executable::has(Side side, const std::string& name) const { return state_->has(side, name); }
View Executable::view(Side side, const std::string& name) const { return state_->view(side, name); }
void Executable::run(std::uint64_t key, std::int64_t first_example) {
  state_->run(key, first_example);
}
void Executable::resume() { state_->resume(); }
bool Executable::is_late(const std::string& output) const { return state_->is_late(output); }
void Executable::on_output(std::function<void(const std::string&)> listener) {
  state_->on_output(std::move(listener));
}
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
