#include "backend/cuda/ownership.h"

#include <algorithm>

namespace heed::backend::cuda {

using namespace ir;

std::int64_t elementwise_size(const Plan& plan, const Kernel& kernel) {
  const Graph& graph = plan.graph;
  const Shape& shape = nest_shape(graph, kernel.nests[0]);
  const bool plain = kernel.region.rows == Rows{kBatch} && shape.size() == 1 &&
                     kernel.nests.size() == 1 && !is_reduction(graph, kernel.nests[0]) &&
                     graph[kernel.first()].type.rows == (kernel.region.rows | kernel.bound) &&
                     std::ranges::none_of(kernel.writes, [&](Value value) {
                       return plan.buffers.at(value).space == Buffer::Space::Scratch;
                     });
  return plain ? shape[0] : 0;
}

bool keeps_columns(const Graph& graph, const Kernel& kernel, Value value, std::int64_t period) {
  const auto is_whole_periods = [&](Value x) {
    return graph[x].type.shape.size() == 1 && graph[x].type.shape[0] % period == 0;
  };
  const auto keeps = [&](const Node& node) {
    if (const auto* slice = node.as<op::Slice>()) return slice->offset % period == 0;
    if (node.is<op::Concat>()) return std::ranges::all_of(node.operands, is_whole_periods);
    return node.is<op::Map, op::Convert, op::Carry>();
  };
  if (!is_whole_periods(value) || (graph[value].is<op::Concat>() && !keeps(graph[value])))
    return false;
  // The values that are computed from it where they are used.
  std::vector<Value> readers{value};
  for (Value user = kernel.region.begin; user < kernel.region.end; ++user) {
    const Node& node = graph[user];
    if (std::ranges::find_first_of(node.operands, readers) == node.operands.end()) continue;
    if (!keeps(node) || !is_whole_periods(user)) return false;
    if (!node.stored) readers.push_back(user);
  }
  return true;
}

}  // namespace heed::backend::cuda
