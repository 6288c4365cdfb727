#include "runtime/work.h"

#include <algorithm>

namespace heed::runtime {
namespace {

using namespace ir;

double real_points(const Graph& graph, const BatchShape& batch, Rows rows) {
  if (rows.empty()) return 1;
  double total = 0;
  for (std::int64_t example = 0; example < batch.size; ++example) {
    double points = 1;
    for (const IndexId id : (rows - Rows{kBatch}).list()) {
      const double length =
          (batch.distinct.contains(id) ? batch.distinct.at(id)
                                       : batch.lengths[graph.indices[id].length])[example];
      points *= graph.indices[id].parent ? (length + 1) / 2 : length;
    }
    total += points;
  }
  return total;
}

double features(const Type& type) { return static_cast<double>(element_count(type.shape)); }

double operations_per_point(const Graph& graph, const Node& node) {
  if (const auto* dot = node.as<op::Dot>()) {
    double count = 2 * features(graph[node.operands[0]].type);
    for (std::size_t axis = 0; axis < dot->right.size(); ++axis) {
      if (dot->left.find(dot->right[axis]) == Labels::npos)
        count *= static_cast<double>(graph[node.operands[1]].type.shape[axis]);
    }
    return count;
  }
  if (node.is<op::Map>()) return features(node.type);
  return node.is_pointwise() || node.is<op::Concat, op::Pack>()
             ? 0
             : features(graph[node.operands[0]].type);
}

}  // namespace

Work kernel_work(const Plan& plan, const Kernel& kernel, const BatchShape& batch) {
  const Graph& graph = plan.graph;
  Work work;
  std::map<Value, double> read_in_part;  // Of a table or a slice, only what is picked is read.
  for (Value value = kernel.region.begin; value < kernel.region.end; ++value) {
    const Node& node = graph[value];
    Rows rows = node.type.rows;
    for (const Value operand : node.operands)
      rows |= node.is<op::Share, op::Distinct, op::Collect, op::Rename>()
                  ? Rows{}
                  : graph[operand].type.rows;
    work.operations += operations_per_point(graph, node) * real_points(graph, batch, rows);
    if (node.is<op::Gather, op::Slice>())
      read_in_part[node.operands[0]] += features(node.type) * real_points(graph, batch, rows);
  }
  for (const auto* values : {&kernel.reads, &kernel.writes}) {
    for (const Value value : *values) {
      if (plan.buffers.at(value).space == Buffer::Space::Scratch) continue;
      const Type& type = graph[value].type;
      double elements = features(type) * real_points(graph, batch, type.rows);
      for (const IndexId index : (kernel.bound - type.rows).list())
        elements *= static_cast<double>(batch.longest(graph.indices[index].length));
      if (values == &kernel.reads && read_in_part.contains(value))
        elements = std::min(elements, read_in_part[value]);
      work.bytes += elements * static_cast<double>(byte_size(type.element));
    }
  }
  return work;
}

Location kernel_location(const Plan& plan, const Kernel& kernel) {
  const auto first = plan.graph.nodes.begin() + kernel.region.begin;
  return std::ranges::max_element(
             first, plan.graph.nodes.begin() + kernel.region.end, {},
             [&](const Node& node) {
               return node.where.line == 0 ? -1 : operations_per_point(plan.graph, node);
             })
      ->where;
}

}  // namespace heed::runtime
