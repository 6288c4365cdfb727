#include "ir/verify.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/error.h"
#include "ir/text.h"

namespace heed::ir {
namespace {

void verify_nesting(const Graph& graph) {
  std::vector<Region> open;
  Value position = 0;
  for (const Region& region : graph.regions) {
    require(position <= region.begin && region.begin < region.end && region.end <= graph.size(),
            "regions are out of order");
    position = region.begin;
    while (!open.empty() && open.back().end <= region.begin) open.pop_back();
    require(open.empty() || (open.back().is_scan() && region.end <= open.back().end),
            "regions overlap");
    require(!region.is_scan() || (region.rows.size() == 1 && !region.rows.has(kBatch)),
            "a scan has one index");
    open.push_back(region);
  }
}

void verify_causality(const Graph& graph, const Region& scan, const Node& node) {
  require(std::ranges::none_of(node.operands, [&](Value x) { return scan.contains(x); }) ||
              is_causal(graph, node, scan.rows.list()[0], scan.kind == Region::Kind::ReverseScan),
          "it reads a step of its scan that has not run");
}

void verify_node(const Graph& graph, const std::vector<Region>& scans, Value value) {
  const Node& node = graph[value];
  const auto* carry = node.as<op::Carry>();
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const Value operand = node.operands[i];
    require(operand >= 0 && operand < (carry != nullptr && i == 1 ? graph.size() : value),
            "an operand is not defined");
    if (operand < value || graph.regions.empty()) continue;
    const auto kind = carry->reverse ? Region::Kind::ReverseScan : Region::Kind::Scan;
    require(std::ranges::any_of(scans,
                                [&](const Region& scan) {
                                  return scan.kind == kind && scan.rows.has(carry->index) &&
                                         scan.contains(value) && scan.contains(operand);
                                }),
            "a recurrence is outside its scan");
  }
  require(node.type.rows.empty() || node.type.rows.has(kBatch) == graph.batched,
          "a graph is batched throughout or not at all");
  const Type type = infer_type(graph, node.op, node.operands, node.type);
  if (type != node.type)
    throw InternalError("its type is wrong: it should be " + print(graph, type));
}

}  // namespace

bool is_causal(const Graph& graph, const Node& node, IndexId index, bool reverse) {
  const auto reads_ahead = Overloaded{
      [&](const op::Carry& op) { return op.index == index && op.reverse != reverse; },
      [&](const op::Past& op) { return graph.indices[op.prefix].parent == index && reverse; },
      [&](const op::PastGrad& op) { return graph.indices[op.prefix].parent == index && !reverse; },
      [&](const op::Softmax& op) { return op.index == index; },
      [&](const op::SoftmaxGrad& op) { return op.index == index; },
      [&](const op::Rename& op) {
        return std::ranges::any_of(op.pairs, [&](auto pair) { return pair.first == index; });
      },
      [&](const auto&) { return false; }};
  return node.type.rows.has(index) && !std::visit(reads_ahead, node.op);
}

void verify(const Graph& graph) {
  verify_nesting(graph);
  const std::vector<Region> scans = graph.scans();
  Value value = 0;
  try {
    for (; value < graph.size(); ++value) verify_node(graph, scans, value);
    // Once there are kernels, they also hold copies of values that are computed where they are
    // used, and the plan's verifier checks the order of reads and writes.
    if (std::ranges::all_of(graph.regions, &Region::is_scan)) {
      for (const Region& scan : graph.regions) {
        for (value = scan.begin; value < scan.end; ++value) {
          verify_causality(graph, scan, graph[value]);
        }
      }
    }
  } catch (const InternalError& error) {
    throw InternalError(fmt::format("%{}: {}", value_names(graph)[value], error.what()));
  }
  for (const Output& output : graph.outputs) {
    require(output.value >= 0 && output.value < graph.size(), "an output is not defined");
  }
}

}  // namespace heed::ir
