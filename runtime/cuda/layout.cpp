#include "runtime/cuda/layout.h"

#include <algorithm>

#include "ir/error.h"

namespace heed::runtime::cuda {
namespace {

using namespace ir;
using Space = Buffer::Space;

// Scratch in global memory is for so many blocks on each multiprocessor, which then loop.
constexpr std::int64_t kBlocksWithScratch = 4;

std::int64_t append(std::int64_t& size, std::int64_t bytes) {
  return std::exchange(size, size + round_up(bytes, 64));
}

void check_counts(const gpu::Launch& launch, Extents extents) {
  for (const auto& [rows, each] : launch.counts) {
    auto count = static_cast<double>(each);
    for (const IndexId index : rows.list()) count *= static_cast<double>(extents[index]);
    if (count < 0x1p31) continue;
    throw UserError(
        "this batch gives one of the GPU's kernels more than 2^31 things to count; use a smaller "
        "batch or shorter sequences");
  }
}

Geometry measure(const gpu::Launch& launch, const Layout& layout, const Device& device,
                 Extents extents) {
  check_counts(launch, extents);
  const bool is_scan = launch.team > 0;
  Geometry geometry{
      is_scan ? launch.team *
                    std::min<std::int64_t>(device.multiprocessors / launch.team, extents[kBatch])
              : ceil_div(count_points(launch.rows, extents), launch.points) * launch.columns,
      launch.shared_bytes};
  for (const auto& [kernel, groups] : launch.parts)
    geometry.block_scratch =
        std::max(geometry.block_scratch, groups * layout.group_scratch[kernel]);
  // A multiprocessor should have room for a few blocks, unless a scan has it to itself.
  const std::int64_t room = device.shared_bytes / (is_scan ? 1 : 3) - launch.shared_bytes;
  geometry.scratch_is_global = geometry.block_scratch > std::max<std::int64_t>(room, 0);
  if (geometry.scratch_is_global) {
    geometry.blocks = std::min(geometry.blocks, kBlocksWithScratch * device.multiprocessors);
  } else {
    geometry.shared_bytes += geometry.block_scratch;
  }
  return geometry;
}

void fill_inbox(Layout& layout, const Plan& plan, Extents extents) {
  const Graph& graph = plan.graph;
  std::int64_t& size = layout.inbox_bytes;
  append(size, sizeof(gpu::Control));
  for (std::size_t i = 0; i < graph.lengths.size(); ++i)
    layout.lengths.push_back(append(size, 4 * extents[kBatch]));
  if (graph.beam) {
    layout.ancestors =
        append(size, 4 * count_points({kBatch, *graph.beam, graph.stepped.value()}, extents));
  }
  for (const bool stepped : {true, false}) {
    layout.stepped_inbox_bytes = size;
    for (const auto& [value, buffer] : plan.buffers) {
      if (!graph[value].is<op::Input>() ||
          (graph.stepped && buffer.rows.has(*graph.stepped)) != stepped)
        continue;
      const std::int64_t bytes = buffer_bytes(plan, value, extents);
      if (buffer.space == Space::Arena || (buffer.rows.empty() && bytes <= kSmallInputBytes))
        layout.inbox[value] = append(size, bytes);
    }
  }
}

}  // namespace

std::int64_t count_points(Rows rows, Extents extents) {
  std::int64_t points = 1;
  for (const IndexId index : rows.list()) points *= extents[index];
  return points;
}

Layout::Layout(const Plan& plan, const LoadedProgram& code, Extents extents)
    : offsets(plan.graph.size()), ends(plan.graph.size()), group_scratch(plan.kernels.size()) {
  arena_bytes = assign_offsets(plan, Space::Arena, extents, 0, offsets, ends);

  assign_offsets(plan, Space::Scratch, extents, 0, offsets, ends);
  fill_inbox(*this, plan, extents);
  for (const Output& output : plan.graph.outputs) {
    if (plan.buffers.at(output.value).space == Space::Arena)
      outbox[output.value] = append(outbox_bytes, buffer_bytes(plan, output.value, extents));
  }
  for (std::size_t kernel = 0; kernel < plan.kernels.size(); ++kernel) {
    for (const Value value : plan.kernels[kernel].writes) {
      if (plan.buffers.at(value).space == Space::Scratch)
        group_scratch[kernel] = std::max(group_scratch[kernel], ends[value]);
    }
  }
  for (const auto& [launch, function] : code.functions()) {
    const Geometry& geometry = launches[launch] = measure(*launch, *this, code.device(), extents);
    if (geometry.scratch_is_global)
      scratch_bytes = std::max(scratch_bytes, geometry.blocks * geometry.block_scratch);
  }
}

}  // namespace heed::runtime::cuda
