// Finds how long each buffer lives, and stacks up those whose lives meet.
#include "ir/placement.h"

#include <algorithm>
#include <bit>

namespace heed::ir {
namespace {

std::int64_t row_bytes(const Node& node) {
  constexpr std::int64_t kLine = 64;
  const Type& type = node.type;
  const std::int64_t size = byte_size(type.element);
  if (const auto* pack = node.as<op::Pack>()) {
    if (!type.rows.empty()) return round_up(type.shape[0], kPackedColumns) * size;
    return round_up(type.shape[1 - pack->axis], kPackedColumns) *
           round_up(type.shape[pack->axis] * size, 4);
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
  for (const auto& [value, buffer] : plan.buffers) {
    Lifetime& life = lives[value];
    if (!graph[value].stored || buffer.space == Buffer::Space::Prepared) life = {0, graph.size()};
    // What outlives one step of a loop is live throughout the loop.
    const bool lingers = pace == Pace::Apart && buffer.space == Buffer::Space::Arena;
    for (const Region& scan : graph.regions) {
      if (scan.is_scan() && (scan.contains(value) ? lingers || buffer.rows.covers(scan.rows)
                                                  : life.meets(scan.begin, scan.end)))
        life.cover(scan);
    }
  }
  return lives;
}

}  // namespace

void place_buffers(Plan& plan, Pace pace) {
  const std::vector<Lifetime> lives = lifetimes(plan, pace);
  plan.placement.clear();
  for (auto& [value, buffer] : plan.buffers) {
    buffer.row_bytes = row_bytes(plan.graph[value]);
    buffer.after.clear();
    plan.placement.push_back(value);
  }
  // The longest-lived go lowest, as on a stack.
  std::ranges::stable_sort(plan.placement, {},
                           [&](Value value) { return lives[value].begin - lives[value].end; });
  for (auto value = plan.placement.begin(); value != plan.placement.end(); ++value) {
    Buffer& buffer = plan.buffers[*value];
    if (buffer.space == Buffer::Space::External) continue;
    std::copy_if(plan.placement.begin(), value, std::back_inserter(buffer.after), [&](Value other) {
      return lives[other].meets(lives[*value].begin, lives[*value].end) &&
             plan.buffers[other].space == buffer.space;
    });
  }
}

}  // namespace heed::ir
