#include "passes/components.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>

namespace heed::passes {

std::vector<int> strong_components(int vertices, const std::vector<Edge>& edges) {
  const boost::adjacency_list<> graph(edges.begin(), edges.end(), vertices);
  std::vector<int> components(vertices);
  boost::strong_components(graph, components.data());
  return components;
}

std::vector<int> recurrences(const ir::Graph& graph) {
  std::vector<Edge> edges;
  for (ir::Value value = 0; value < graph.size(); ++value) {
    for (const ir::Value operand : graph[value].operands) edges.emplace_back(operand, value);
  }
  return strong_components(graph.size(), edges);
}

}  // namespace heed::passes
