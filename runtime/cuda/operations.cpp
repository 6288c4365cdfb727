#include "runtime/cuda/operations.h"

#include <algorithm>
#include <cstring>

#include "ir/error.h"
#include "runtime/cuda/matmul.h"

namespace heed::runtime::cuda {
namespace {

using namespace ir;
using Kind = gpu::Argument::Kind;

class Lister {
 public:
  Lister(const Plan& plan, const LoadedProgram& code, const Layout& layout, Extents extents,
         const Fixtures& fixtures, const std::function<Placed(Value)>& place)
      : plan_(plan), code_(code), layout_(layout), fixtures_(fixtures), place_(place) {
    // Kernels name their arguments as fields of a frame, here one of the device's addresses.
    std::ranges::copy(extents, frame_.extents.begin());
    const auto integers = [&](std::int64_t offset) {
      return reinterpret_cast<const std::int32_t*>(fixtures.inbox + offset);
    };
    for (IndexId index = 1; index < plan.graph.indices.size(); ++index)
      frame_.lengths[index] = integers(layout.lengths[plan.graph.indices[index].length]);
    frame_.ancestors = integers(layout.ancestors);
    frame_.fault = fixtures.fault;
  }

  void add(std::span<const Step> steps) {
    const gpu::Program& program = code_.program();
    for (const Step& step : steps) {
      if (step.body.empty()) {
        if (!program.library.contains(step.kernel) || !add_library_product(step.kernel))
          add(program.kernels.at(step.kernel));
      } else if (program.scans.contains(&step)) {
        add(program.scans.at(&step));
      } else if (step.index != plan_.graph.stepped) {
        const std::int64_t count = frame_.extents[step.index];
        for (std::int64_t i = 0; i < count; ++i) {
          frame_.positions[step.index] = step.reverse ? count - 1 - i : i;
          add(step.body);
        }
      }
    }
  }

  std::vector<Operation> take() { return std::move(operations_); }

 private:
  Touch touch(Value value, bool writes) const {
    const Placed placed = place_(value);
    return {address_of(placed.data) + placed.reach.low, address_of(placed.data) + placed.reach.high,
            writes};
  }
  static Touch sole_use(const std::byte* memory) {
    return {address_of(memory), address_of(memory) + 1, true};
  }
  bool is_scratch(Value value) const {
    return plan_.buffers.at(value).space == Buffer::Space::Scratch;
  }

  Address resolve(const gpu::Argument& argument, const Geometry& geometry) const {
    const auto value = static_cast<Value>(argument.which);
    switch (argument.kind) {
      case Kind::Field: {
        Address field = 0;
        std::memcpy(&field, reinterpret_cast<const std::byte*>(&frame_) + argument.which,
                    sizeof field);
        return field;
      }
      case Kind::Buffer:
        return is_scratch(value) ? layout_.offsets[value] : address_of(place_(value).data);
      case Kind::Number:
        return value;
      case Kind::Site:
        return plan_.graph[value].as<op::Random>()->site;
      case Kind::Stride: {
        const std::vector<IndexId> order = array_order(plan_.buffers.at(value).rows);
        return place_(value).strides[std::ranges::find(order, argument.index) - order.begin()];
      }
      case Kind::Control:
        return address_of(fixtures_.inbox);
      case Kind::Zeros:
        return address_of(fixtures_.zeros);
      case Kind::Scratch:
        return geometry.scratch_is_global ? address_of(fixtures_.scratch) : 0;
      case Kind::BlockScratch:
        return geometry.block_scratch;
      case Kind::GroupScratch:
        return layout_.group_scratch[argument.which];
      case Kind::Barriers:
        return address_of(fixtures_.barriers);
      case Kind::Clocks:
        return address_of(fixtures_.clocks);
    }
    throw InternalError("unknown argument");
  }

  Operation& add(const gpu::Launch& launch) {
    const Geometry geometry = layout_.launches.at(&launch);
    std::vector<Address> arguments;
    arguments.reserve(launch.arguments.size());
    for (const gpu::Argument& argument : launch.arguments)
      arguments.push_back(resolve(argument, geometry));
    Operation& operation = operations_.emplace_back();
    operation.issue = [&launch, function = code_.functions().at(&launch), geometry,
                       arguments](Handle stream) mutable {
      std::vector<void*> places;
      places.reserve(arguments.size());
      for (Address& argument : arguments) places.push_back(&argument);
      // Blocks that wait for each other must all be running, which only cooperation promises.
      const LaunchAttribute attribute{kCooperative, {1}};
      const LaunchConfiguration configuration{{static_cast<unsigned>(geometry.blocks), 1, 1},
                                              {static_cast<unsigned>(launch.threads), 1, 1},
                                              static_cast<unsigned>(geometry.shared_bytes),
                                              stream,
                                              &attribute,
                                              launch.team > 1 ? 1U : 0U};
      check(driver().cuLaunchKernelEx(&configuration, function, places.data(), nullptr));
    };
    for (const gpu::Launch::Part& part : launch.parts) {
      const Kernel& kernel = plan_.kernels[part.kernel];
      operation.kernels.push_back(part.kernel);
      for (const Value value : kernel.reads) operation.touches.push_back(touch(value, false));
      for (const Value value : kernel.writes) {
        if (!is_scratch(value)) operation.touches.push_back(touch(value, true));
      }
    }
    if (geometry.scratch_is_global) operation.touches.push_back(sole_use(fixtures_.scratch));
    if (launch.team > 1) operation.touches.push_back(sole_use(fixtures_.barriers));
    return operation;
  }

  Matrix matrix(Value value, bool transposed = false) const {
    const Type& type = plan_.graph[value].type;
    const bool dense = type.rows.empty();
    return {place_(value).data,
            type.element,
            dense ? type.shape[0] : count_points(type.rows, frame_.extents),
            type.shape.back(),
            dense ? type.shape[1] * byte_size(type.element) : plan_.buffers.at(value).row_bytes,
            transposed};
  }

  bool add_library_product(int kernel) {
    const gpu::LibraryProduct& product = code_.program().library.at(kernel);
    const bool sums_rows = plan_.graph[product.result].type.rows.empty();
    const std::optional<Matmul> matmul =
        Matmul::find(code_.device(), matrix(product.left, sums_rows),
                     matrix(product.right, product.right_is_transposed), matrix(product.result));
    if (!matmul) return false;
    Operation& clear = add(product.clear);
    clear.kernels = {kernel};
    clear.touches = {touch(product.left, true)};
    if (sums_rows) clear.touches.push_back(touch(product.right, true));
    operations_.push_back(
        {[matmul = *matmul, work = fixtures_.library_work](Handle stream) {
           matmul.launch(stream, work);
         },
         {touch(product.left, false), touch(product.right, false), touch(product.result, true)},
         {kernel}});
    if (matmul->needs_work())
      operations_.back().touches.push_back(sole_use(fixtures_.library_work));
    return true;
  }

  const Plan& plan_;
  const LoadedProgram& code_;
  const Layout& layout_;
  const Fixtures& fixtures_;
  const std::function<Placed(Value)>& place_;
  Frame frame_;
  std::vector<Operation> operations_;
};

}  // namespace

std::vector<Operation> list_operations(const Plan& plan, const LoadedProgram& code,
                                       std::span<const Step> steps, const Layout& layout,
                                       Extents extents, const Fixtures& fixtures,
                                       const std::function<Placed(Value)>& place) {
  Lister lister(plan, code, layout, extents, fixtures, place);
  lister.add(steps);
  return lister.take();
}

}  // namespace heed::runtime::cuda
