// Sets each product that was written in a loop beside the scans of the final graph.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "toolkit/inspect/remarks.h"

namespace heed::toolkit {
namespace {

using namespace ir;
using passes::Remark;
using Kind = Remark::Kind;

const Region* scan_around(const Graph& graph, Value value, IndexId index) {
  const auto found = std::ranges::find_if(graph.regions, [&](const Region& region) {
    return region.is_scan() && region.rows.has(index) && region.contains(value);
  });
  return found == graph.regions.end() ? nullptr : &*found;
}

// The nearest value of the step before that `value` is made from.
std::optional<Value> carry_behind(const Graph& graph, Value value, const Region& scan) {
  std::vector<Value> queue{value};
  std::set<Value> seen;
  for (std::size_t i = 0; i < queue.size(); ++i) {
    const Node& node = graph[queue[i]];
    if (node.is<op::Carry>() && scan.rows.has(node.as<op::Carry>()->index)) return queue[i];
    for (const Value operand : node.operands) {
      if (scan.contains(operand) && seen.insert(operand).second) queue.push_back(operand);
    }
  }
  return {};
}

void explain_staying(const Graph& graph, Value value, const Region& scan, Remark& remark) {
  const IndexId index = scan.rows.list()[0];
  remark.applied = false;
  remark.message = fmt::format("in the loop over `{}`, ", graph.indices[index].name);
  if (graph.stepped == index) {
    remark.message += "since search chooses each token from the step before";
    return;
  }
  const auto carry = carry_behind(graph, value, scan);
  const std::string state = carry ? "`" + passes::describe(graph, *carry) + "`" : "the state";
  remark.message += fmt::format("on a cycle: from {} of the step before, to the next step", state);
  const bool feeds_back =
      std::any_of(graph.nodes.begin() + scan.begin, graph.nodes.begin() + scan.end,
                  [](const Node& node) { return node.is<op::Argmax>(); });
  remark.advice =
      feeds_back
          ? "the loop reads its own argmax; with `forcing 1` it need not"
          : fmt::format("to leave the loop, it must not read {}, or the next step must not read it",
                        state);
}

Remark forward_remark(const Graph& graph, Value value, IndexId index) {
  const std::string& name = graph.indices[index].name;
  Remark remark{Kind::Batched, true, graph[value].where, passes::describe(graph, value)};
  if (const Region* scan = scan_around(graph, value, index)) {
    explain_staying(graph, value, *scan, remark);
  } else if (graph[value].type.rows.has(index)) {
    remark.message = fmt::format("on no cycle, so computed for all steps of `{}` at once", name);
  } else if (std::ranges::any_of(graph[value].type.rows.list(),
                                 [&](IndexId row) { return graph.indices[row].distinct; })) {
    remark.message =
        "a function of the token alone, so computed once for each distinct token of the batch";
  } else {
    remark.kind = Kind::Hoisted;
    remark.message =
        fmt::format("the same at every step of `{}`, so computed once, outside the loop", name);
  }
  return remark;
}

}  // namespace

passes::Remarks loop_remarks(const Graph& graph, const std::vector<bool>& forward,
                             const std::vector<frontend::WrittenLoop>& loops) {
  passes::Remarks remarks;
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.is<op::Past>() && forward[value] && graph.stepped) {
      remarks.push_back({Kind::Hoisted, true, node.where,
                         "past(" + passes::describe(graph, node.operands[0]) + ")",
                         "computed once a step and kept, as a cache for the later steps"});
    }
    if (!graph.is_product(node)) continue;
    const auto is_here = [&](Location at) {
      return at.file == node.where.file && at.line == node.where.line &&
             at.column == node.where.column;
    };
    for (const frontend::WrittenLoop& loop : loops) {
      if (std::ranges::none_of(loop.contents, is_here)) continue;
      if (forward[value]) {
        remarks.push_back(forward_remark(graph, value, loop.index));
      } else if (node.as<op::Dot>()->over.has(loop.index)) {
        remarks.push_back(
            {Kind::Batched, true, node.where, passes::describe(graph, value),
             fmt::format("one product over all steps of `{}`, outside the backward loop",
                         graph.indices[loop.index].name)});
      }
    }
  }
  return remarks;
}

}  // namespace heed::toolkit
