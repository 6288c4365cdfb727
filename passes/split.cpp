// W @ concat(a, b) = W[:, :n] @ a + W[:, n:] @ b. This pays when `a` lacks a row that `b` has, or
// is not on the recurrence that the product is on: its share can then leave the loop.
#include "passes/components.h"
#include "passes/labels.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {

using namespace ir;

Graph split(const Graph& graph, const Options&) {
  const std::vector<int> recurrence = recurrences(graph);
  return rewrite(graph, [&](Builder& b, const Node& node, Value old) -> std::optional<Value> {
    const auto* dot = node.as<op::Dot>();
    for (int side = 0; dot != nullptr && side < 2; ++side) {
      const Node& whole = graph[graph[old].operands[side]];
      if (!whole.is<op::Concat>()) continue;
      const int axis = whole.as<op::Concat>()->axis;
      const Labels& own = side == 0 ? dot->left : dot->right;
      const Labels& others = side == 0 ? dot->right : dot->left;
      if (has_label(dot->to, own[axis]) || !has_label(others, own[axis])) continue;

      // Neighbours that change at the same rate stay together.
      const std::vector<Value> parts = b.graph()[node.operands[side]].operands;
      const auto rate = [&](std::size_t i) {
        return std::pair(graph[whole.operands[i]].type.rows,
                         recurrence[whole.operands[i]] == recurrence[old]);
      };
      std::vector<std::vector<Value>> groups;
      for (std::size_t i = 0; i < parts.size(); ++i) {
        if (i == 0 || rate(i) != rate(i - 1)) groups.emplace_back();
        groups.back().push_back(parts[i]);
      }
      if (groups.size() == 1) continue;

      std::optional<Value> total;
      std::int64_t offset = 0;
      for (const std::vector<Value>& group : groups) {
        const Value part = b.concat(group, axis);
        const std::int64_t size = b.type(part).shape[axis];
        const Value other = node.operands[1 - side];
        const Value columns =
            b.slice(other, static_cast<int>(others.find(own[axis])), offset, size);
        const Value term = b.dot(b.name(columns, std::string(b.graph()[other].name)), others, part,
                                 own, dot->to, dot->over);
        total = total ? b.add(*total, term) : term;
        offset += size;
      }
      return total;
    }
    return {};
  });
}

}  // namespace heed::passes
