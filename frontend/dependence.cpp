// Walks the graph backwards from a value.
#include "frontend/dependence.h"

#include <algorithm>
#include <functional>

#include "ir/elementwise.h"

namespace heed::frontend {
namespace {

using ir::Graph;
using ir::Node;
using ir::Value;

// The values reached from `root` through the operands that `follows(node, place)` admits.
std::vector<bool> reach(const Graph& graph, Value root,
                        const std::function<bool(Value, std::size_t)>& follows) {
  std::vector<bool> reached(graph.size());
  reached[root] = true;
  for (std::vector<Value> pending{root}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    for (std::size_t place = 0; place < graph[value].operands.size(); ++place) {
      const Value operand = graph[value].operands[place];
      if (reached[operand] || !follows(value, place)) continue;
      reached[operand] = true;
      pending.push_back(operand);
    }
  }
  return reached;
}

// The first reached node that reads a forbidden input, or is forbidden itself.
std::optional<Leak> first_leak(const Graph& graph, Value logits, std::optional<Value> barrier,
                               const std::function<bool(Value)>& forbidden) {
  const auto reached =
      reach(graph, logits, [&](Value user, std::size_t) { return user != barrier; });
  const auto is_input = [&](Value value) { return graph[value].is<ir::op::Input>(); };
  for (Value value = 0; value < graph.size(); ++value) {
    if (!reached[value] || value == barrier || is_input(value)) continue;
    for (const Value operand : graph[value].operands) {
      if (is_input(operand) && forbidden(operand)) return Leak{operand, graph[value].where};
    }
    if (forbidden(value)) return Leak{std::nullopt, graph[value].where};
  }
  if (is_input(logits) && forbidden(logits)) return Leak{logits, graph[logits].where};
  return std::nullopt;
}

}  // namespace

std::optional<Leak> find_leak(const Graph& graph, Value logits, Value target) {
  return first_leak(graph, logits, std::nullopt, [&](Value value) { return value == target; });
}

std::optional<Leak> find_look_ahead(const Graph& graph, Value logits, Value previous,
                                    ir::IndexId step) {
  ir::Rows whole;  // The indices that run over all the steps.
  for (ir::IndexId id = 0; id < std::ssize(graph.indices); ++id) {
    const ir::Index& index = graph.indices[id];
    if (index.length == graph.indices[step].length && !index.parent) whole |= {id};
  }
  const auto looks_ahead =
      ir::Overloaded{[&](const ir::op::Length& op) { return whole.has(op.index); },
                     [&](const ir::op::Softmax& op) { return whole.has(op.index); },
                     [&](const ir::op::Carry& op) { return whole.has(op.index) && op.reverse; },
                     [](const auto&) { return false; }};
  return first_leak(graph, logits, previous, [&](Value value) {
    const Node& node = graph[value];
    const ir::Rows own = node.type.rows & whole;
    if (node.is<ir::op::Input>()) return value != previous && !own.empty();
    const auto is_reduced = [&](Value operand) {
      return !own.covers(graph[operand].type.rows & whole);
    };
    return !ir::Rows{step}.covers(own) || std::ranges::any_of(node.operands, is_reduced) ||
           std::visit(looks_ahead, node.op);
  });
}

std::vector<bool> gets_gradient(const Graph& graph, Value loss) {
  return reach(graph, loss, [&](Value user, std::size_t place) {
    const Node& node = graph[user];
    if (graph[node.operands[place]].type.element == ir::Element::I32) return false;
    const auto* map = node.as<ir::op::Map>();
    if (map == nullptr) return true;
    if (map->function == ir::Function::Select) return place != 0;
    return ir::elementwise(map->function).derivative != nullptr;
  });
}

}  // namespace heed::frontend
