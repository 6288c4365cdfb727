// W @ concat(a, b) = W[:, :n] @ a + W[:, n:] @ b. This pays when `a` lacks a row that `b` has, or
// is not on the recurrence that the product is on: its share can then leave the loop.
#include <fmt/format.h>

#include <algorithm>

#include "passes/components.h"
#include "passes/labels.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {
namespace {

using namespace ir;

// A concatenation that `value` is an elementwise function of.
std::optional<Value> concat_behind(const Graph& graph, Value value, int depth = 3) {
  if (graph[value].is<op::Concat>()) return value;
  if (depth == 0 || !graph[value].is<op::Map>()) return {};
  for (const Value operand : graph[value].operands) {
    if (const auto found = concat_behind(graph, operand, depth - 1)) return found;
  }
  return {};
}

}  // namespace

Graph split(const Graph& graph, const CompileOptions& options) {
  const std::vector<int> recurrence = recurrences(graph);
  const auto rate_of = [&](Value part, Value product) {
    return std::pair(graph[part].type.rows, recurrence[part] == recurrence[product]);
  };
  const auto remark = [&](Value product, bool applied, const std::string& message,
                          const std::string& advice = "") {
    if (options.remarks == nullptr) return;
    options.remarks->push_back({Remark::Kind::Split, applied, graph[product].where,
                                describe(graph, product), message, advice});
  };
  const auto remark_if_hidden = [&](Value product, Value operand) {
    const auto joined = concat_behind(graph, operand);
    const auto rate = [&](Value part) { return rate_of(part, product); };
    if (!joined || std::ranges::adjacent_find(graph[*joined].operands, std::not_equal_to(), rate) ==
                       graph[*joined].operands.end())
      return;
    remark(product, false,
           "the parts of the `concat` change at different rates, but an elementwise function "
           "stands between it and the product",
           "apply the function to each part, and join the results");
  };
  return rewrite(graph, [&](Builder& b, const Node& node, Value old) -> std::optional<Value> {
    const auto* dot = node.as<op::Dot>();
    for (int side = 0; dot != nullptr && side < 2; ++side) {
      const Node& whole = graph[graph[old].operands[side]];
      if (!whole.is<op::Concat>()) {
        remark_if_hidden(old, graph[old].operands[side]);
        continue;
      }
      const int axis = whole.as<op::Concat>()->axis;
      const Labels& own = side == 0 ? dot->left : dot->right;
      const Labels& others = side == 0 ? dot->right : dot->left;
      if (has_label(dot->to, own[axis]) || !has_label(others, own[axis])) continue;

      // Neighbours that change at the same rate stay together.
      const std::vector<Value> parts = b.graph()[node.operands[side]].operands;
      const auto rate = [&](std::size_t i) { return rate_of(whole.operands[i], old); };
      std::vector<std::vector<Value>> groups;
      for (std::size_t i = 0; i < parts.size(); ++i) {
        if (i == 0 || rate(i) != rate(i - 1)) groups.emplace_back();
        groups.back().push_back(parts[i]);
      }
      if (groups.size() == 1) {
        remark(old, false, "all parts of the `concat` change together, so one product is best");
        continue;
      }
      remark(old, true,
             fmt::format("the parts of the `concat` change at different rates, so it is now {} "
                         "products, each free to run at its own",
                         groups.size()));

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
