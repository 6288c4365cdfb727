// The front end gives a carry every index that is bound around its loop, since it cannot yet know
// which the loop will read. This pass drops the others, so that a recurrence that is the same for
// all values of an outer index (an encoder called within the decoder) runs once.
#include <utility>

#include "ir/builder.h"
#include "passes/passes.h"

namespace heed::passes {
namespace {

using namespace ir;

// The rows that the operator runs along, whether or not its operands vary with them.
Rows runs_along(const Graph& graph, const Node& node) {
  return graph.with_parents(std::visit(
      [&](const auto& op) -> Rows {
        if constexpr (requires { op.over; }) return op.over;
        if constexpr (requires { op.index; })
          return node.operands.empty() ? Rows{} : Rows{op.index};
        if constexpr (requires { op.prefix; }) return {*graph.indices[op.prefix].parent};
        return {};
      },
      node.op));
}

Rows rows_given(const Graph& graph, const Node& node, const std::vector<Rows>& rows) {
  Rows before;
  Rows now = runs_along(graph, node);
  for (const Value operand : node.operands) {
    before |= graph[operand].type.rows;
    now |= rows[operand];
  }
  if (node.is<op::Carry>()) return now;
  const auto* rename = node.as<op::Rename>();
  if (rename == nullptr) return graph.with_parents(node.type.rows - (before - now));
  Rows moved;
  Rows arrived;
  for (const auto& [from, to] : rename->pairs) {
    moved |= {from};
    if (now.has(from)) arrived |= {to};
  }
  return (now - moved) | arrived;
}

// The least solution: carries start with no rows, and gain those that reach them.
std::vector<Rows> needed_rows(const Graph& graph) {
  std::vector<Rows> rows(graph.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (Value value = 0; value < graph.size(); ++value) {
      const Rows now = rows_given(graph, graph[value], rows);
      changed = std::exchange(rows[value], now) != now || changed;
    }
  }
  return rows;
}

}  // namespace

Graph narrow(const Graph& graph, const CompileOptions& options) {
  if (graph.batched) return graph;
  const std::vector<Rows> rows = needed_rows(graph);
  Graph result = graph.without_nodes();
  Builder builder(result);
  std::vector<Value> renamed(graph.size());
  std::vector<Value> open;
  for (Value old = 0; old < graph.size(); ++old) {
    Node node = graph[old];
    node.type.rows = rows[old];
    for (Value& operand : node.operands) operand = renamed[operand];
    builder.locate(node.where);
    if (const auto* carry = node.as<op::Carry>(); carry && graph[old].operands[1] >= old) {
      const Value initial = builder.expand(node.operands[0], {}, node.type.shape);
      renamed[old] = builder.open_carry(initial, carry->index, carry->reverse, node.type.rows);
      open.push_back(old);
      if (const Rows dropped = graph[old].type.rows - rows[old];
          options.remarks && !dropped.empty()) {
        options.remarks->push_back({Remark::Kind::Hoisted, true, node.where, describe(graph, old),
                                    "the whole recurrence is the same for every `" +
                                        graph.indices[dropped.list()[0]].name +
                                        "`, so it runs once"});
      }
    } else if (const auto* rename = node.as<op::Rename>()) {
      renamed[old] = builder.rename(node.operands[0], rename->pairs);
    } else {
      Rows missing = carry != nullptr ? Rows{} : runs_along(graph, node);
      for (const Value operand : node.operands) missing = missing - builder.type(operand).rows;
      if (!missing.empty()) {
        node.operands[0] =
            builder.expand(node.operands[0], missing, builder.type(node.operands[0]).shape);
      }
      renamed[old] = builder.add_node(node.op, node.operands, node.type);
    }
    builder.name(renamed[old], node.name);
  }
  for (const Value old : open) builder.close_carry(renamed[old], renamed[graph[old].operands[1]]);
  for (Output& output : result.outputs) {
    const Type& type = graph[output.value].type;
    output.value = builder.expand(renamed[output.value], type.rows, type.shape);
  }
  return result;
}

}  // namespace heed::passes
