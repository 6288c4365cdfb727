#include "runtime/core/feed.h"

#include <fmt/core.h>

namespace heed::runtime {

std::vector<ir::IndexId> array_order(ir::Rows rows) {
  std::vector<ir::IndexId> order = rows.list();
  std::ranges::sort(order);
  return order;
}

UserError outside_table(const ir::Graph& graph, ir::Value access, std::int64_t id) {
  const ir::Node& node = graph[access];
  const ir::Node& table = node.is<ir::op::Gather>() ? graph[node.operands[0]] : node;
  return UserError(fmt::format(
      "{}: index {} is outside {}, which has {} entries", graph.describe(node.where), id,
      table.name.empty() ? "the table" : "`" + table.name + "`", table.type.shape[0]));
}

}  // namespace heed::runtime
