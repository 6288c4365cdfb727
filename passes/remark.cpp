// Words the verdicts and the subjects of remarks.
#include "passes/remark.h"

#include <fmt/core.h>

#include <array>

#include "ir/text.h"

namespace heed::passes {
namespace {

using namespace ir;

std::string expression(const Graph& graph, Value value, int depth) {
  const Node& node = graph[value];
  if (node.is<op::Pack, op::Convert, op::Reshape>())
    return expression(graph, node.operands[0], depth);
  if (const auto* slice = node.as<op::Slice>(); slice && graph[node.operands[0]].is_given()) {
    return fmt::format("{}[{}{}:{}]", graph[node.operands[0]].name, slice->axis > 0 ? ":, " : "",
                       slice->offset, slice->offset + node.type.shape[slice->axis]);
  }
  // A product is known by its weight, which the name of its result would hide.
  const bool product = depth == 0 && node.is<op::Dot>();
  for (int side = 1; product && side >= 0; --side) {
    if (!graph[node.operands[side]].type.rows.empty()) continue;
    return expression(graph, node.operands[side], 1) + " @ " +
           expression(graph, node.operands[1 - side], 1);
  }
  if (!node.name.empty()) return node.name;
  return depth > 0 ? "..." : fmt::format("{}(...)", op_name(node));
}

}  // namespace

std::string Remark::verdict() const {
  constexpr std::array kVerbs{"fused", "split", "hoisted", "batched"};
  return std::string(applied ? "" : "not ") + kVerbs[static_cast<std::size_t>(kind)];
}

std::string describe(const Graph& graph, Value value) { return expression(graph, value, 0); }

}  // namespace heed::passes
