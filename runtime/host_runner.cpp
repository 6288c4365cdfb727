// Runs a plan on the processor: walks its loops, and shares each kernel out among a pool's threads.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "ir/error.h"
#include "ir/placement.h"
#include "runtime/grouping.h"
#include "runtime/memory.h"
#include "runtime/preparation.h"
#include "runtime/row_list.h"
#include "runtime/runner.h"

namespace heed::runtime {
namespace {

using namespace ir;
using Space = Buffer::Space;

class HostRunner final : public Runner {
 public:
  HostRunner(const Program& program, ThreadPool& pool)
      : Runner(program),
        pool_(pool),
        addresses_(graph_.size()),
        ends_(graph_.size()),
        stride_table_(graph_.size()),
        preparations_(split_preparations(plan_)),
        read_in_every_run_(read_in_every_run(plan_)) {
    for (const Kernel& kernel : plan_.kernels) {
      const RowList list(graph_, kernel.schedule.grid, kernel.bound);
      list_of_.push_back(std::ranges::find_if(
                             lists_, [&](const RowList& other) { return other.same_rows(list); }) -
                         lists_.begin());
      if (list_of_.back() == lists_.size()) lists_.push_back(list);
      operand_tables_.push_back(operand_table(plan_, kernel));
    }
    for (const auto& [value, buffer] : plan_.buffers) {
      if (buffer.space == Space::External) externals_.emplace_back(value, array_order(buffer.rows));
    }
    frame_.buffers = addresses_.data();
    frame_.strides = stride_table_.data();
    frame_.fault = &fault_;

    scratch_bytes_ = round_up(compiled_->work_bytes + 1, kPage);
    reserve(scratch_, scratch_bytes_ * pool_.size());
  }

  void poison() override {
    for (const Memory* memory : {&arena_, &scratch_})
      std::fill_n(memory->data(), memory->size(), std::byte{0xFF});
  }

 private:
  static constexpr std::int64_t kPage = 4096;
  static constexpr std::int64_t kLine = 64;

  // So much of a mapped file is read before its pages are released.
  static constexpr std::int64_t kBytesAtOnce = 2 << 20;

  void lay_out() override {
    reserve(arena_, assign_offsets(Space::Arena, 0));
    for (const auto& [value, buffer] : plan_.buffers) {
      if (buffer.space == Space::Arena) addresses_[value] += address_of(arena_.data());
    }
    scratch_bytes_ = round_up(assign_offsets(Space::Scratch, compiled_->work_bytes) + 1, kPage);
    reserve(scratch_, scratch_bytes_ * pool_.size());
  }

  static std::uintptr_t address_of(const std::byte* data) {
    return reinterpret_cast<std::uintptr_t>(data);
  }
  std::int64_t bytes_of(Value prepared) const {
    return round_up(plan_.buffers.at(prepared).row_bytes, kLine);
  }

  void follow_weights(bool new_store) override {
    if (new_store) forms_ = find_forms(plan_, *weights_, "host");
    allocate_forms();
    for (const Preparation& group : preparations_) {
      bring_up_to_date(group);
      // The largest groups come first, so their temporaries can be gone before memory peaks.
      if (new_store && temporary_.size() > kBytesAtOnce) temporary_ = {};
    }
    // Weights that are being trained are prepared at every step, and keep this memory for it.
    if (new_store) temporary_ = {};
    files_.clear();
    for (const Value value : parameters_) {
      if (!read_in_every_run_[value]) continue;
      const Tensor& tensor = weights_->plain(name_of(value), graph_[value].type.shape);
      bind(value, tensor.view(tensor.shape.size()));
      if (tensor.file != nullptr) files_.insert(tensor.file);
    }
  }

  // Those that the store lacks go in one block, which can then have huge pages.
  void allocate_forms() {
    std::map<WeightStore::Form*, std::int64_t> offsets;
    std::int64_t bytes = 0;
    for (const Preparation& group : preparations_) {
      for (const Value value : group.kept) {
        if (!forms_.at(value)->memory && offsets.try_emplace(forms_.at(value), bytes).second)
          bytes += bytes_of(value);
      }
    }
    if (offsets.empty()) return;
    require_room(bytes, "the model's weights need", "--precision bf16 or int8 takes less");
    const auto block = std::make_shared<Memory>(bytes);
    for (const auto& [form, offset] : offsets) form->memory = {block, block->data() + offset};
  }

  void bring_up_to_date(const Preparation& group) {
    std::vector<Value> fresh;
    for (const Value value : group.kept) {
      addresses_[value] = address_of(forms_.at(value)->memory.get());
      if (weights_->is_fresh(*forms_.at(value))) fresh.push_back(value);
    }
    if (fresh.size() == group.kept.size()) return;

    // Another program may be reading the forms that are fresh, so those are computed aside.
    std::vector<Value> aside = group.temporary;
    aside.insert(aside.end(), fresh.begin(), fresh.end());
    std::int64_t bytes = 0;
    for (const Value value : aside) bytes += bytes_of(value);
    reserve(temporary_, bytes);
    for (const Value value : aside)
      addresses_[value] = address_of(temporary_.data()) + (bytes -= bytes_of(value));
    compute(group);
    for (const Value value : group.kept) {
      addresses_[value] = address_of(forms_.at(value)->memory.get());
      forms_.at(value)->version = weights_->version();
    }
  }

  void compute(const Preparation& group) {
    std::vector<Tensor> sources;  // One that is not stored in F32 is widened for this long.
    std::set<const MappedFile*> files;
    for (const Value value : group.parameters) {
      const Shape& shape = graph_[value].type.shape;
      const Tensor& source = sources.emplace_back(
          conform(weights_->stored(name_of(value), shape), DType::F32, shape.size()));
      require(source.device == nullptr, "a processor cannot read a GPU's memory");
      addresses_[value] = address_of(source.data);
      if (source.file != nullptr) files.insert(source.file);
    }
    // Tasks go through a weight in order, so a few at a time read only a small part of its file.
    const std::int64_t rounds = files.empty() ? 1 : ceil_div(group.bytes, kBytesAtOnce);
    for (const MappedFile* file : files) file->require_unchanged();
    for (const Step& step : group.steps) {
      for (std::int64_t round = 0; round < rounds; ++round) {
        launch(step.kernel, round, rounds);
        for (const MappedFile* file : files) file->release_pages();
      }
    }
    for (const MappedFile* file : files) file->require_unchanged();
    count_work(group.steps, batch_);
  }

  void lengths_changed() override {
    for (RowList& list : lists_) list.forget();
  }

  std::byte* host_address(Value value) const override {
    return arena_.data() + (addresses_[value] - address_of(arena_.data()));
  }

  void execute(Section section) override {
    publish_bindings();
    const std::span<const Step> steps = steps_of(section);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      walk(steps.subspan(i, 1));
      if (section == Section::Forward) announce(i);
    }
  }

  void publish_bindings() {
    for (const auto& [value, order] : externals_) {
      const View& array = bound_[value];
      addresses_[value] = address_of(array.data);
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
    memory = {};
    constexpr const char* kWhat = "this batch needs";
    constexpr const char* kAdvice = "use a smaller batch or shorter sequences";
    require_room(bytes, kWhat, kAdvice);
    // A limit on the process's addresses counts untouched pages too, and all that is mapped.
    for (const std::int64_t spare : {bytes / 2, std::int64_t{0}}) {
      try {
        memory = Memory(bytes + spare);
        return;
      } catch (const std::bad_alloc&) {
        continue;
      }
    }
    throw too_large(bytes, kWhat, kAdvice);
  }

  static void require_room(std::int64_t bytes, const char* what, const char* advice) {
    if (static_cast<double>(bytes) > usable_bytes()) throw too_large(bytes, what, advice);
  }
  static TooLarge too_large(std::int64_t bytes, const char* what, const char* advice) {
    return TooLarge(fmt::format("{} {:.1f} GiB, but there is {:.1f} GiB of memory in all; {}", what,
                                static_cast<double>(bytes) / kGibibyte, usable_bytes() / kGibibyte,
                                advice));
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

  // Runs one of `rounds` equal shares of the kernel's tasks.
  void launch(int kernel, std::int64_t round = 0, std::int64_t rounds = 1) {
    for (const auto* values : {&plan_.kernels[kernel].reads, &plan_.kernels[kernel].writes}) {
      for (const Value value : *values)
        require(addresses_[value] != 0, "an input or an output is not bound");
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
    first_task_ = tasks * round / rounds;
    const auto start = std::chrono::steady_clock::now();
    pool_.run(
        tasks * (round + 1) / rounds - first_task_,
        [](const void* context, std::int64_t task, int thread) {
          const auto& self = *static_cast<const HostRunner*>(context);
          self.entry_(&self.frame_, self.first_task_ + task,
                      self.scratch_.data() + thread * self.scratch_bytes_);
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
  std::vector<Preparation> preparations_;
  std::vector<bool> read_in_every_run_;  // By value.
  std::map<Value, WeightStore::Form*> forms_;
  Memory temporary_;
  Memory arena_;
  Memory scratch_;
  std::int64_t scratch_bytes_ = 0;
  std::map<Value, Grouping> groupings_;
  std::vector<RowList> lists_;
  std::vector<std::size_t> list_of_;                  // By kernel.
  std::vector<std::vector<Operand>> operand_tables_;  // The same.
  KernelFunction entry_ = nullptr;
  std::int64_t first_task_ = 0;
  std::int64_t fault_ = 0;
};

}  // namespace

std::unique_ptr<Runner> make_host_runner(const Program& program, ThreadPool& pool) {
  return std::make_unique<HostRunner>(program, pool);
}

}  // namespace heed::runtime
