// Runs a plan on a GPU. Whatever the caller keeps on the host is copied there and back, and a
// section that comes again with the same sizes and addresses is replayed as a CUDA graph.
#include <fmt/core.h>
#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/error.h"
#include "runtime/cuda/matmul.h"
#include "runtime/cuda/operations.h"
#include "runtime/cuda/profile.h"
#include "runtime/preparation.h"

namespace heed::runtime::cuda {
namespace {

using namespace ir;
using Space = Buffer::Space;
using Place = Allocation::Place;

// Past this many, all are dropped, and those still in use are made again.
constexpr std::size_t kMostRecordings = 512;

class GpuRunner final : public Runner {
 public:
  GpuRunner(const Program& program, const LoadedProgram& code)
      : Runner(program),
        code_(code),
        device_(code.device()),

        constants_(device_, gpu::kBarrierBytes * (1 + device_.multiprocessors), "the program"),
        fault_(device_, sizeof(std::int64_t), "the program", Place::Pinned),
        sent_(device_),
        done_(device_) {
    device_.fill(constants_.data(), std::byte{0}, constants_.size());
    fault() = 0;
    for (const auto& [value, buffer] : plan_.buffers) {
      if (buffer.space == Space::External) externals_.push_back(value);
    }
    can_fault_ = std::ranges::any_of(graph_.nodes, &Node::is<op::Gather, op::Scatter>);
    // `prepare` may come before any batch.
    frame_.extents.fill(1);
    choose_layout();
    if (!code.program().library.empty())
      library_work_ = Allocation(device_, Matmul::kWorkBytes, "cuBLASLt");
  }

  void finish() override {
    if (!std::exchange(owes_host_, false)) return;
    done_.wait();
    check(fault());
  }

  void defer(Value output) override { deferred_.insert(output); }

  void fetch(Value output) override {
    if (stale_.erase(output) == 0) return;
    download(output);
    device_.wait();
  }

  void poison() override {
    for (const Allocation* memory : {&arena_, &scratch_})
      device_.fill(memory->data(), std::byte{0xFF}, memory->size());
    std::fill_n(host_inbox_.data(), host_inbox_.size(), std::byte{0xFF});
  }

 private:
  std::int64_t& fault() { return *reinterpret_cast<std::int64_t*>(fault_.data()); }

  void allocate(WeightStore::Form& form, std::int64_t bytes, const char* what) {
    if (form.memory) return;
    const auto memory = std::make_shared<Allocation>(device_, bytes, what);
    form.memory = {memory, memory->data()};
  }

  // A parameter on the host has a copy on the device, which is a form like any other.
  View on_device(Value parameter, const std::string& place) {
    const std::string& name = name_of(parameter);
    const Shape& shape = graph_[parameter].type.shape;
    const Tensor& stored = weights_->stored(name, shape);
    if (stored.device != nullptr && weights_->plain(name, shape).device != nullptr)
      return stored.view(shape.size());
    WeightStore::Form& copy = weights_->form(fmt::format("{} copy of {}", place, name));
    copy.parameters = {name};
    if (!weights_->is_fresh(copy)) {
      const Tensor floats =
          stored.file != nullptr ? clone(stored, DType::F32) : dense(stored, DType::F32);
      allocate(copy, floats.bytes(), "a copy of the weights");
      device_.upload(copy.memory.get(), floats.data, floats.bytes());
      // The caller's memory may be pinned, and is then read only when the copy's turn comes.
      device_.wait();
      copy.version = weights_->version();
    }
    return {copy.memory.get(), {}, true};
  }

  // All the forms are computed together, by one CUDA graph. Work on a device is in order, so that
  // disturbs no other program.
  void follow_weights(bool new_store) override {
    const std::string place = fmt::format("cuda:{}", device_.number);
    if (new_store) forms_ = find_forms(plan_, *weights_, place);
    for (const Value value : parameters_) bind(value, on_device(value, place));
    bool stale = false;
    for (const auto& [value, form] : forms_) {
      allocate(*form, plan_.buffers.at(value).row_bytes, "a rounded copy of the weights");
      stale |= !weights_->is_fresh(*form);
    }
    if (!stale) return;
    execute(Section::Prepare);
    count_work(plan_.prepare, batch_);
    for (const auto& [value, form] : forms_) form->version = weights_->version();
  }

  // Three significant bits: few enough sizes to record each, and little padding.
  std::int64_t capacity(std::int64_t longest) const override {
    const auto step = std::bit_floor<std::uint64_t>(longest) / 4;
    return round_up(longest, std::max<std::int64_t>(static_cast<std::int64_t>(step), 1));
  }

  void choose_layout() {
    if (layouts_.size() > kMostRecordings) layouts_.clear();
    const auto used = std::span(frame_.extents).first(graph_.indices.size());
    layout_ = &layouts_.try_emplace({used.begin(), used.end()}, plan_, code_, frame_.extents)
                   .first->second;
  }

  void lay_out() override {
    choose_layout();
    arena_.reserve(device_, layout_->arena_bytes, "this batch");
    scratch_.reserve(device_, layout_->scratch_bytes, "this batch");
    inbox_.reserve(device_, layout_->inbox_bytes, "this batch");
    host_inbox_.reserve(device_, layout_->inbox_bytes, "this batch", Place::Pinned);
    outbox_.reserve(device_, layout_->outbox_bytes, "this batch", Place::Pinned);
    // The caller is about to write the next inputs.
    sent_.wait();
  }

  std::byte* host_address(Value value) const override {
    return layout_->inbox.contains(value) ? host_inbox_.data() + layout_->inbox.at(value)
                                          : outbox_.data() + layout_->outbox.at(value);
  }

  // One of the caller's arrays, where it lies.
  Placed given(Value value) const {
    const View& array = bound_[value];
    const Type& type = graph_[value].type;
    Placed placed{
        array.data, {0, element_count(type.shape) * byte_size(type.element)}, array.strides};
    if (array.strides.empty()) return placed;
    auto stride = array.strides.begin();
    for (const IndexId index : array_order(type.rows)) {
      const std::int64_t count =
          index == kBatch ? batch_.size : batch_.longest(graph_.indices[index].length);
      placed.reach.extend(count, *stride++);
    }
    return placed;
  }

  bool is_on_host(Value value) const {
    return bound_[value].data != nullptr && !bound_[value].on_device;
  }

  Placed place(Value value) {
    const Space space = plan_.buffers.at(value).space;
    if (space == Space::External && !is_on_host(value)) {
      require(bound_[value].data != nullptr, "an input, parameter or output is not bound");
      require(
          !bound_[value].strides.empty() || address_of(bound_[value].data) % gpu::kAlignment == 0,
          "a dense array on the device is aligned");
      return given(value);
    }
    if (layout_->inbox.contains(value))
      return {inbox_.data() + layout_->inbox.at(value),
              {0, buffer_bytes(plan_, value, frame_.extents)}};
    if (space == Space::External) {
      Placed copy = given(value);
      Allocation& memory = copies_[value];
      memory.reserve(device_, copy.reach.bytes(), "a copy of an array");
      copy.data = memory.data() - copy.reach.low;
      return copy;
    }
    if (space == Space::Prepared)
      return {forms_.at(value)->memory.get(), {0, plan_.buffers.at(value).row_bytes}};
    const auto offset = static_cast<std::int64_t>(layout_->offsets[value]);
    return {arena_.data() + offset, {0, layout_->ends[value] - offset}};
  }

  // Whether the section is the one that reads this input first, or writes this output.
  bool belongs(Value value, Section section) const {
    const Node& node = graph_[value];
    if (node.is<op::Parameter>()) return section == Section::Prepare;
    if (node.is<op::Input>())
      return section == (node.is_cotangent() ? Section::Backward : Section::Forward);
    if (graph_.stepped && node.type.rows.has(*graph_.stepped)) return section == Section::Step;
    return section == (backward_outputs_.contains(value) ? Section::Backward : Section::Forward);
  }

  void send(Section section) {
    if (section != Section::Prepare) sent_.wait();
    bool lent = false;
    for (const Value value : externals_) {
      // An output's padding must come back as it went.
      if (!is_on_host(value) || !belongs(value, section) ||
          (graph_[value].stored && bound_[value].strides.empty()))
        continue;
      const Placed from = given(value);
      if (layout_->inbox.contains(value)) {
        std::memcpy(host_address(value), from.data, from.reach.high);
      } else {
        device_.upload(place(value).data + from.reach.low, from.data + from.reach.low,
                       from.reach.bytes());
        lent = true;
      }
    }
    // The caller's memory may be pinned, and is then read only when the copy's turn comes.
    if (lent) device_.wait();
    if (section == Section::Prepare || (layout_->inbox.empty() && !needs_frame())) return;

    const gpu::Control control{frame_.key, frame_.first_example,
                               graph_.stepped ? frame_.positions[*graph_.stepped] : 0};
    std::memcpy(host_inbox_.data(), &control, sizeof control);
    const auto write = [&](const std::vector<std::int32_t>& numbers, std::int64_t offset) {
      std::ranges::copy(std::as_bytes(std::span(numbers)), host_inbox_.data() + offset);
    };
    for (std::size_t i = 0; i < batch_.lengths.size(); ++i)
      write(batch_.lengths[i], layout_->lengths[i]);
    write(ancestors_, layout_->ancestors);
    device_.upload(inbox_.data(), host_inbox_.data(),
                   section == Section::Step ? layout_->stepped_inbox_bytes : layout_->inbox_bytes);
    sent_.record();
  }

  bool needs_frame() const {
    return !graph_.lengths.empty() || std::ranges::any_of(graph_.nodes, &Node::is<op::Random>);
  }

  void download(Value output) {
    device_.download(host_address(output), place(output).data,
                     buffer_bytes(plan_, output, frame_.extents));
  }

  void collect(Section section) {
    bool fetched = false;
    for (const auto& [value, offset] : layout_->outbox) {
      if (!belongs(value, section)) continue;
      if (deferred_.contains(value)) {
        stale_.insert(value);
      } else {
        download(value);
        fetched = true;
      }
    }
    for (const Value value : externals_) {
      if (!graph_[value].stored || !is_on_host(value) || !belongs(value, section)) continue;
      const Placed to = given(value);
      device_.download(to.data + to.reach.low, place(value).data + to.reach.low, to.reach.bytes());
      fetched = true;
    }
    if (section == Section::Prepare || !(fetched || can_fault_)) return;
    done_.record();
    owes_host_ = true;
  }

  // All that a section's launches depend on.
  std::vector<Address> signature(Section section) {
    std::vector<Address> key{static_cast<Address>(section)};
    const auto add = [&](Value value) {
      const Placed placed = place(value);
      key.insert(key.end(), {address_of(placed.data), static_cast<Address>(placed.reach.low),
                             static_cast<Address>(placed.reach.high)});
      key.insert(key.end(), placed.strides.begin(), placed.strides.end());
    };
    for (const Value value : externals_) {
      // What is bound for a later section may be left over from another batch.
      const bool used = graph_[value].is<op::Parameter>() || belongs(value, section) ||
                        (section != Section::Prepare && belongs(value, Section::Forward));
      if (used && bound_[value].data != nullptr) add(value);
    }
    for (const auto& [value, form] : forms_) key.push_back(address_of(form->memory.get()));
    if (section == Section::Prepare) return key;
    key.insert(key.end(), frame_.extents.begin(), frame_.extents.begin() + graph_.indices.size());
    for (const Allocation* memory : {&arena_, &scratch_, &inbox_})
      key.push_back(address_of(memory->data()));
    return key;
  }

  std::vector<Operation> operations(Section section) {
    const Fixtures fixtures{.inbox = inbox_.data(),
                            .zeros = constants_.data(),
                            .barriers = constants_.data() + gpu::kBarrierBytes,
                            .scratch = scratch_.data(),
                            .library_work = library_work_.data(),
                            .clocks = clocks_.data(),
                            .fault = &fault()};
    return list_operations(plan_, code_, steps_of(section), *layout_, frame_.extents, fixtures,
                           [&](Value value) { return place(value); });
  }

  // Recording costs several runs' worth of launches, so it waits for a second use.
  void launch(Section section) {
    if (profile_) {
      clocks_.reserve(device_, plan_.kernels.size() * sizeof(std::uint64_t), "the profile");
      return run_timed(device_, operations(section), clocks_, *profile_);
    }
    if (recordings_.size() > kMostRecordings) recordings_.clear();
    const auto [entry, fresh] = recordings_.try_emplace(signature(section));
    std::optional<Recording>& recording = entry->second;
    if (fresh) {
      for (const Operation& operation : operations(section)) operation.issue(device_.stream());
      return;
    }
    if (!recording) recording.emplace(device_, operations(section));
    recording->replay();
  }

  void execute(Section section) override {
    const Device::Scope scope(device_);
    const std::size_t steps = steps_of(section).size();
    if (section == Section::Backward && steps == 0) return;
    send(section);
    if (steps > 0) launch(section);
    collect(section);
    // Whatever the listener starts will run after these steps.
    for (std::size_t i = 0; section == Section::Forward && i < steps; ++i) announce(i);
  }

  const LoadedProgram& code_;
  const Device& device_;
  std::map<Value, WeightStore::Form*> forms_;
  std::vector<Value> externals_;
  std::map<std::vector<std::int64_t>, Layout> layouts_;  // By extents.
  Layout* layout_ = nullptr;
  Allocation constants_;  // The zeros, then the barriers.
  Allocation fault_;
  Allocation arena_;
  Allocation scratch_;
  Allocation inbox_;
  Allocation host_inbox_;
  Allocation outbox_;
  Allocation library_work_;
  Allocation clocks_;
  std::map<Value, Allocation> copies_;  // Of the inputs and outputs that are bound on the host.
  std::map<std::vector<Address>, std::optional<Recording>> recordings_;
  std::set<Value> deferred_;
  std::set<Value> stale_;
  Event sent_;
  Event done_;
  bool can_fault_ = false;
  bool owes_host_ = false;
};

}  // namespace

std::unique_ptr<Runner> LoadedProgram::make_runner(const Program& program) const {
  return std::make_unique<GpuRunner>(program, *this);
}

}  // namespace heed::runtime::cuda
