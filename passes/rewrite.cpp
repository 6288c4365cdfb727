#include "passes/rewrite.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/reach.h"

namespace heed::passes {
namespace {

using namespace ir;

std::vector<bool> live_values(const Graph& graph) {
  std::vector<Value> pending;
  pending.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs) pending.push_back(output.value);
  for (Value value = 0; value < graph.size(); ++value) {
    if (graph[value].is<op::Input, op::Parameter>()) pending.push_back(value);
  }
  return ancestors(graph, pending);
}

Graph rebuild(const Graph& graph, const Rule& rule) {
  Graph result = graph.without_nodes();
  result.nodes.reserve(graph.nodes.size());
  Builder builder(result);
  const std::vector<bool> live = live_values(graph);
  std::vector<Value> renamed(graph.size());
  std::vector<Value> open;
  for (Value old = 0; old < graph.size(); ++old) {
    if (!live[old]) continue;
    Node node = graph[old];
    for (Value& operand : node.operands) operand = renamed[operand];
    builder.locate(node.where);
    if (const auto* carry = node.as<op::Carry>();
        carry != nullptr && graph[old].operands[1] >= old) {
      const Value initial = builder.expand(node.operands[0], {}, node.type.shape);
      renamed[old] = builder.open_carry(initial, carry->index, carry->reverse, node.type.rows);
      open.push_back(old);
    } else if (const auto replacement = rule ? rule(builder, node, old) : std::nullopt) {
      renamed[old] =
          builder.expand(builder.name(*replacement, node.name), node.type.rows, node.type.shape);
      require(builder.type(renamed[old]) == node.type, "a rewrite changed a type");
    } else {
      renamed[old] = builder.add_node(std::move(node.op), std::move(node.operands), node.type);
    }
    builder.name(renamed[old], node.name);
  }
  for (const Value old : open) builder.close_carry(renamed[old], renamed[graph[old].operands[1]]);
  for (Output& output : result.outputs) output.value = renamed[output.value];
  return result;
}

// For a graph that has just been built, and so has no equal nodes to share.
Graph drop_dead(Graph graph) {
  const std::vector<bool> live = live_values(graph);
  std::vector<Value> renamed(graph.size());
  Value kept = 0;
  for (Value old = 0; old < graph.size(); ++old) {
    if (!live[old]) continue;
    if (kept != old) graph.nodes[kept] = std::move(graph.nodes[old]);
    renamed[old] = kept++;
  }
  graph.nodes.resize(kept);
  for (Node& node : graph.nodes) {
    for (Value& operand : node.operands) operand = renamed[operand];
  }
  for (Output& output : graph.outputs) output.value = renamed[output.value];
  return graph;
}

}  // namespace

Graph prune(const Graph& graph) { return rebuild(graph, {}); }

Graph rewrite(const Graph& graph, const Rule& rule) { return drop_dead(rebuild(graph, rule)); }

}  // namespace heed::passes
