// Runs a plan on the processor: walks its loops, and shares each kernel out among a pool's threads.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "ir/error.h"
#include "ir/placement.h"
#include "runtime/grouping.h"
#include "runtime/memory.h"
#include "runtime/row_list.h"
#include "runtime/runner.h"

namespace heed::runtime {
namespace {

using namespace ir;
using Space = Buffer::Space;

class HostRunner final : public Runner {
 public:
  HostRunner(std::shared_ptr<const Compiled> compiled, ThreadPool& pool,
             std::shared_ptr<Memory> prepared)
      : Runner(std::move(compiled)),
        pool_(pool),
        addresses_(graph_.size()),
        ends_(graph_.size()),
        stride_table_(graph_.size()),
        prepared_(std::move(prepared)) {
    for (std::size_t kernel = 0; kernel < plan_.kernels.size(); ++kernel) {
      const RowList list(graph_, plan_.kernels[kernel].schedule.grid, plan_.kernels[kernel].bound);
      list_of_.push_back(std::ranges::find_if(
                             lists_, [&](const RowList& other) { return other.same_rows(list); }) -
                         lists_.begin());
      if (list_of_.back() == lists_.size()) lists_.push_back(list);
      operand_tables_.push_back(operand_table(plan_, plan_.kernels[kernel]));
    }
    for (const auto& [value, buffer] : plan_.buffers) {
      if (buffer.space == Space::External) externals_.emplace_back(value, array_order(buffer.rows));
    }
    frame_.buffers = addresses_.data();
    frame_.strides = stride_table_.data();
    frame_.fault = &fault_;
    lay_out(Space::Prepared, *prepared_);
    scratch_bytes_ = round_up(compiled_->work_bytes + 1, kPage);
    reserve(scratch_, scratch_bytes_ * pool_.size());
  }

  void poison() override {
    for (const Memory* memory : {&arena_, &scratch_})
      std::fill_n(memory->data(), memory->size(), std::byte{0xFF});
  }

 private:
  static constexpr std::int64_t kPage = 4096;

  std::unique_ptr<Runner> sibling(ThreadPool& pool) const override {
    return std::make_unique<HostRunner>(compiled_, pool, prepared_);
  }

  void lay_out() override {
    lay_out(Space::Arena, arena_);
    scratch_bytes_ = round_up(assign_offsets(Space::Scratch, compiled_->work_bytes) + 1, kPage);
    reserve(scratch_, scratch_bytes_ * pool_.size());
  }

  void lengths_changed() override {
    for (RowList& list : lists_) list.forget();
  }

  std::byte* host_address(Value value) const override {
    return arena_.data() + (addresses_[value] - reinterpret_cast<std::uintptr_t>(arena_.data()));
  }

  void execute(Section section) override {
    publish_bindings();
    const std::span<const Step> steps = steps_of(section);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      walk(steps.subspan(i, 1));
      if (section == Section::Early) announce(i);
    }
  }

  void publish_bindings() {
    for (const auto& [value, order] : externals_) {
      const View& array = bound_[value];
      addresses_[value] = reinterpret_cast<std::uintptr_t>(array.data);
      if (array.strides.empty()) continue;
      std::array<std::int64_t, kMaxIndices>& strides = strides_[value];
      for (std::size_t i = 0; i < order.size(); ++i) strides[order[i]] = array.strides[i];
      stride_table_[value] = strides.data();
    }
  }

  std::int64_t assign_offsets(Space space, std::int64_t start) {
    return ir::assign_offsets(plan_, space, frame_.extents, start, addresses_, ends_);
  }

  // Pages cost nothing until they are touched, so there is room to spare for a longer batch.
  static void reserve(Memory& memory, std::int64_t bytes) {
    if (memory.size() >= bytes) return;
    const double needed = static_cast<double>(bytes) / kGibibyte;
    const double usable = usable_bytes() / kGibibyte;
    memory = {};
    // A limit on the process's addresses counts untouched pages too, and all that is mapped.
    for (const std::int64_t spare : {bytes / 2, std::int64_t{0}}) {
      try {
        if (needed > usable) break;
        memory = Memory(bytes + spare);
        return;
      } catch (const std::bad_alloc&) {
        continue;
      }
    }
    throw TooLarge(
        fmt::format("this batch needs {:.1f} GiB, but there is {:.1f} GiB of memory in all; use a "
                    "smaller batch or shorter sequences",
                    needed, usable));
  }

  void lay_out(Space space, Memory& memory) {
    reserve(memory, assign_offsets(space, 0));
    for (const auto& [value, buffer] : plan_.buffers) {
      if (buffer.space == space)
        addresses_[value] += reinterpret_cast<std::uintptr_t>(memory.data());
    }
  }

  void walk(std::span<const Step> steps) {
    for (const Step& step : steps) {
      if (step.body.empty()) launch(step.kernel);
      const std::int64_t count =
          step.body.empty() || is_stepped(step) ? 0 : frame_.extents[step.index];
      for (std::int64_t i = 0; i < count; ++i) {
        frame_.positions[step.index] = step.reverse ? count - 1 - i : i;
        walk(step.body);
      }
    }
  }

  void launch(int kernel) {
    for (const auto* values : {&plan_.kernels[kernel].reads, &plan_.kernels[kernel].writes}) {
      for (const Value value : *values)
        require(addresses_[value] != 0, "an input, parameter or output is not bound");
    }
    const Value first = plan_.kernels[kernel].first();
    if (const auto* op = graph_[first].as<op::Distinct>()) {
      batch_.distinct[op->token] =
          groupings_[first].run(*op, view(graph_[first].operands[0]), view(first), frame_);
      return lengths_changed();
    }
    entry_ = compiled_->entries[kernel];
    frame_.operands = operand_tables_[kernel].data();
    lists_[list_of_[kernel]].publish(frame_);
    const std::int64_t tasks =
        cut_into_tasks(plan_.kernels[kernel].schedule.grid, pool_.size(), frame_);
    const auto start = std::chrono::steady_clock::now();
    pool_.run(
        tasks,
        [](const void* context, std::int64_t task, int thread) {
          const auto& self = *static_cast<const HostRunner*>(context);
          self.entry_(&self.frame_, task, self.scratch_.data() + thread * self.scratch_bytes_);
        },
        this);
    if (profile_)
      (*profile_)[kernel].seconds +=
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    check(fault_);
  }

  ThreadPool& pool_;
  std::vector<std::uintptr_t> addresses_;
  std::vector<std::int64_t> ends_;
  std::vector<std::pair<Value, std::vector<IndexId>>> externals_;  // With their arrays' rows.
  std::map<Value, std::array<std::int64_t, kMaxIndices>> strides_;
  std::vector<const std::int64_t*> stride_table_;
  std::shared_ptr<Memory> prepared_;
  Memory arena_;
  Memory scratch_;
  std::int64_t scratch_bytes_ = 0;
  std::map<Value, Grouping> groupings_;
  std::vector<RowList> lists_;
  std::vector<std::size_t> list_of_;                  // By kernel.
  std::vector<std::vector<Operand>> operand_tables_;  // The same.
  KernelFunction entry_ = nullptr;
  std::int64_t fault_ = 0;
};

}  // namespace

std::unique_ptr<Runner> make_host_runner(std::shared_ptr<const Compiled> compiled,
                                         ThreadPool& pool) {
  return std::make_unique<HostRunner>(std::move(compiled), pool, std::make_shared<Memory>());
}

}  // namespace heed::runtime
