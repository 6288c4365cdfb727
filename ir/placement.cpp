// Finds how long each buffer lives, and stacks up those whose lives meet.
#include "ir/placement.h"

#include <algorithm>
#include <bit>

#include "ir/interval_map.h"

namespace heed::ir {
namespace {

std::int64_t row_bytes(const Node& node, std::int64_t panel) {
  constexpr std::int64_t kLine = 64;
  const Type& type = node.type;
  const std::int64_t size = byte_size(type.element);
  if (const auto* pack = node.as<op::Pack>()) {
    if (!type.rows.empty()) return round_up(type.shape[0], panel) * size;
    return round_up(type.shape[1 - pack->axis], panel) * round_up(type.shape[pack->axis] * size, 4);
  }
  if (type.rows.empty() || type.shape.empty()) return element_count(type.shape) * size;
  if (element_count(type.shape) * size < kLine)
    return static_cast<std::int64_t>(
        std::bit_ceil<std::uint64_t>(round_up(element_count(type.shape) * size, 4)));
  // Rows that are a large power of two apart would compete for the same cache sets.
  const std::int64_t bytes = round_up(element_count(type.shape) * size, kLine);
  return bytes % 1024 == 0 ? bytes + kLine : bytes;
}

// In positions of the graph, which is in the order of execution.
struct Lifetime {
  Value begin = 0;
  Value end = 0;

  bool meets(Value from, Value to) const { return begin < to && from < end; }
  void cover(const Region& region) {
    *this = {std::min(begin, region.begin), std::max(end, region.end)};
  }
};

std::vector<Lifetime> lifetimes(const Plan& plan, Pace pace) {
  const Graph& graph = plan.graph;
  std::vector<Lifetime> lives(graph.size(), {graph.size(), 0});
  for (const Kernel& kernel : plan.kernels) {
    for (const auto* values : {&kernel.reads, &kernel.writes}) {
      for (const Value value : *values) lives[value].cover(kernel.region);
    }
  }
  for (const Output& output : graph.outputs) lives[output.value].end = graph.size();
  const std::vector<Region> scans = graph.scans();
  for (const auto& [value, buffer] : plan.buffers) {
    Lifetime& life = lives[value];
    if (!graph[value].stored || buffer.space == Buffer::Space::Prepared) life = {0, graph.size()};
    // What outlives one step of a loop is live throughout the loop.
    const bool lingers = pace == Pace::Apart && buffer.space == Buffer::Space::Arena;
    for (const Region& scan : scans) {
      if (scan.contains(value) ? lingers || buffer.rows.covers(scan.rows)
                               : life.meets(scan.begin, scan.end))
        life.cover(scan);
    }
  }
  return lives;
}

}  // namespace

void place_buffers(Plan& plan, Pace pace) {
  const std::vector<Lifetime> lives = lifetimes(plan, pace);
  std::vector<std::int64_t> panels(plan.graph.size(), 1);
  for (const Kernel& kernel : plan.kernels) panels[kernel.first()] = kernel.schedule.panel;
  plan.placement.clear();
  for (auto& [value, buffer] : plan.buffers) {
    buffer.row_bytes = row_bytes(plan.graph[value], panels[value]);
    buffer.after.clear();
    plan.placement.push_back(value);
  }
  // The longest-lived go lowest, as on a stack.
  std::ranges::stable_sort(plan.placement, {},
                           [&](Value value) { return lives[value].begin - lives[value].end; });
  // For each space, the highest buffer so far at each moment. What lies above those is above all.
  std::map<Buffer::Space, IntervalMap> highest;
  for (const Value value : plan.placement) {
    Buffer& buffer = plan.buffers[value];
    if (buffer.space != Buffer::Space::External)
      buffer.after = highest[buffer.space].assign(lives[value].begin, lives[value].end, value);
  }
}

std::int64_t buffer_bytes(const Plan& plan, Value value, Extents extents) {
  const Buffer& buffer = plan.buffers.at(value);
  std::int64_t rows = 1;
  for (IndexId index = 0; index < plan.graph.indices.size(); ++index) {
    if (buffer.rows.has(index)) rows *= buffer.ring.has(index) ? 2 : extents[index];
  }
  // Rows are packed in pairs.
  if (plan.graph[value].is<op::Pack>() && !buffer.rows.empty()) rows = round_up(rows, 2);
  return buffer.points * rows * buffer.row_bytes;
}

std::int64_t assign_offsets(const Plan& plan, Buffer::Space space, Extents extents,
                            std::int64_t start, std::span<std::uintptr_t> offsets,
                            std::span<std::int64_t> ends) {
  constexpr std::int64_t kLine = 64;
  std::int64_t top = start;
  for (const Value value : plan.placement) {
    const Buffer& buffer = plan.buffers.at(value);
    if (buffer.space != space) continue;
    std::int64_t offset = start;
    for (const Value below : buffer.after) offset = std::max(offset, ends[below]);
    offsets[value] = offset;
    ends[value] = round_up(offset + buffer_bytes(plan, value, extents), kLine);
    top = std::max(top, ends[value]);
  }
  return top;
}

}  // namespace heed::ir
