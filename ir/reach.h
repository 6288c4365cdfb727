// Reachability over a graph's values, along whichever edges a pass cares about.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace heed::ir {

// For each value, whether it is among `pending` or follows from them. `next(value)` lists the
// values that one leads to.
template <class Next>
std::vector<bool> reached(const Graph& graph, std::vector<Value> pending, const Next& next) {
  std::vector<bool> seen(graph.size());
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (seen[value]) continue;
    seen[value] = true;
    const auto& more = next(value);
    pending.insert(pending.end(), more.begin(), more.end());
  }
  return seen;
}

// The values themselves, and all that they are computed from.
inline std::vector<bool> ancestors(const Graph& graph, const std::vector<Value>& values) {
  return reached(graph, values, [&](Value value) -> const auto& { return graph[value].operands; });
}

}  // namespace heed::ir
