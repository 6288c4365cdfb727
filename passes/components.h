// Strongly connected components. In a graph of values, each that has a cycle is one recurrence.
#pragma once

#include <utility>
#include <vector>

#include "ir/graph.h"

namespace heed::passes {

using Edge = std::pair<int, int>;

// The component of each vertex, numbered from 0.
std::vector<int> strong_components(int vertices, const std::vector<Edge>& edges);

// Two values have the same number if each depends on the other.
std::vector<int> recurrences(const ir::Graph& graph);

}  // namespace heed::passes
