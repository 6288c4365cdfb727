// A product of a weight and an embedding depends on the token alone, and most of a batch's tokens
// are repeats. So it is computed once for each distinct id, along with any elementwise work that
// follows, and shared out. Dropout between the two makes each row different, and rules this out.
#include <algorithm>
#include <map>

#include "passes/components.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {
namespace {

using namespace ir;

// For a narrower embedding, repeating the product costs less than summing its gradient by token.
constexpr std::int64_t kLeastInputs = 32;

std::optional<Value> project_distinct(Builder& b, const Node& node,
                                      std::map<Value, Value>& distinct_of) {
  Graph& graph = b.graph();
  for (const int side : {0, 1}) {
    const Node lookup = graph[node.operands[side]];
    const Type& weight = graph[node.operands[1 - side]].type;
    if (!lookup.is<op::Gather>() || !graph[lookup.operands[0]].type.rows.empty() ||
        !weight.rows.empty() || weight.shape.size() < 2 ||
        element_count(lookup.type.shape) < kLeastInputs || node.type.rows != lookup.type.rows ||
        node.type.rows.size() != 2) {
      continue;
    }
    const IndexId position = node.type.rows.list()[0];
    const Value id = lookup.operands[1];
    if (position == graph.stepped || graph.indices.size() == kMaxIndices) continue;
    if (!distinct_of.contains(id)) {
      const IndexId token = graph.add_index("token", graph.indices[position].length);
      graph.indices[token].distinct = true;
      distinct_of[id] = b.name(b.add_node(op::Distinct{{position, token}}, {id}), "distinct");
    }
    std::vector<Value> operands = node.operands;
    b.locate(lookup.where);
    operands[side] = b.name(b.gather(lookup.operands[0], distinct_of[id]), lookup.name);
    b.locate(node.where);
    const Value product = b.name(b.add_node(node.op, operands), node.name);
    return b.add_node(op::Share{*graph[distinct_of[id]].as<op::Distinct>()},
                      {product, distinct_of[id]});
  }
  return {};
}

// f(share(x), bias) = share(f(x, bias))
std::optional<Value> sink_share(Builder& b, const Node& node) {
  std::optional<Node> share;
  std::vector<Value> operands = node.operands;
  for (Value& operand : operands) {
    const Node& x = b.graph()[operand];
    if (x.type.rows.empty()) continue;
    if (!x.is<op::Share>() || (share && share->op != x.op)) return {};
    share = x;
    operand = x.operands[0];
  }
  if (!share) return {};
  return b.add_node(share->op,
                    {b.name(b.add_node(node.op, operands), node.name), share->operands[1]});
}

}  // namespace

Graph distinct(const Graph& graph, const CompileOptions& options) {
  // The host finds the distinct ids, and a GPU would wait for it.
  if (options.target.gpu) return graph;
  const std::vector<int> recurrence = recurrences(graph);
  std::map<Value, Value> distinct_of;
  return rewrite(graph, [&](Builder& b, const Node& node, Value old) -> std::optional<Value> {
    if (node.is<op::Map>()) return sink_share(b, node);
    // Ids that a recurrence feeds back are not known before the loop runs, so cannot be grouped.
    const bool recurs = std::ranges::any_of(
        graph[old].operands, [&](Value x) { return recurrence[x] == recurrence[old]; });
    return node.is<op::Dot>() && !recurs ? project_distinct(b, node, distinct_of) : std::nullopt;
  });
}

}  // namespace heed::passes
