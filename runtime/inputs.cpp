#include "runtime/inputs.h"

#include <fmt/core.h>

namespace heed::runtime {

std::vector<ir::IndexId> array_order(ir::Rows rows) {
  std::vector<ir::IndexId> order = rows.list();
  std::ranges::sort(order);
  return order;
}

const Tensor& Inputs::of(const ir::Node& node) const {
  const auto* input = node.as<ir::op::Input>();
  const std::string& name = input != nullptr ? input->name : node.as<ir::op::Parameter>()->name;
  const Tensors& given = node.is_cotangent() ? cotangents : tensors;
  const auto found = given.find(name);
  if (found == given.end())
    throw InternalError(fmt::format("`{}` was not given", node.port()->text()));
  return found->second;
}

Inputs Inputs::slice(std::int64_t first, std::int64_t count) const {
  Inputs part{.batch = {count}, .key = key};
  for (const auto& lengths : batch.lengths)
    part.batch.lengths.emplace_back(lengths.begin() + first, lengths.begin() + first + count);
  for (const auto& [name, tensor] : tensors) part.tensors[name] = tensor.slice(0, first, count);
  return part;
}

std::int64_t extent(const ir::Graph& graph, const BatchShape& batch, ir::IndexId index,
                    const Point& point) {
  if (index == ir::kBatch) return batch.size;
  const auto parent = graph.indices[index].parent;
  return parent ? point[*parent] + 1
                : batch.lengths[graph.indices[index].length][point[ir::kBatch]];
}

void for_each_point(const ir::Graph& graph, const BatchShape& batch, ir::Rows rows, Point point,
                    const std::function<void(const Point&)>& visit) {
  if (rows.empty()) return visit(point);
  const ir::IndexId index = array_order(rows)[0];
  for (point[index] = 0; point[index] < extent(graph, batch, index, point); ++point[index]) {
    for_each_point(graph, batch, rows - ir::Rows{index}, point, visit);
  }
}

ir::Shape padded_shape(const ir::Graph& graph, const BatchShape& batch, const ir::Type& type) {
  ir::Shape shape;
  for (const ir::IndexId index : array_order(type.rows)) {
    shape.push_back(index == ir::kBatch ? batch.size : batch.longest(graph.indices[index].length));
  }
  shape.insert(shape.end(), type.shape.begin(), type.shape.end());
  return shape;
}

std::int64_t array_offset(const ir::Shape& shape, const ir::Type& type, const Point& point) {
  std::int64_t row = 0;
  auto size = shape.begin();
  for (const ir::IndexId index : array_order(type.rows)) row = row * *size++ + point[index];
  return row * ir::element_count(type.shape);
}

OutsideTable outside_table(const ir::Graph& graph, ir::Value access, std::int64_t id) {
  const ir::Node& node = graph[access];
  const ir::Node& read = node.is<ir::op::Gather>() ? graph[node.operands[0]] : node;
  const ir::Node& table = read.is<ir::op::Pack>() ? graph[read.operands[0]] : read;
  return OutsideTable(fmt::format(
      "{}: index {} is outside {}, which has {} entries", graph.describe(node.where), id,
      table.name.empty() ? "the table" : "`" + table.name + "`", table.type.shape[0]));
}

}  // namespace heed::runtime
