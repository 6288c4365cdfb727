// Checks each kernel's loop nests, reads and loops, and each buffer's rows, against the graph.
#include "ir/verify_plan.h"

#include <algorithm>
#include <set>

#include "ir/error.h"

namespace heed::ir {
namespace {

bool lists(const std::vector<Value>& values, Value value) {
  return std::ranges::count(values, value) != 0;
}

void verify_nests(const Graph& graph, const Kernel& kernel) {
  std::multiset<std::pair<Value, int>> computed;
  std::multiset<std::pair<Value, int>> stored;
  for (const LoopNest& nest : kernel.nests) {
    for (const auto& [value, part] : nest.items) computed.emplace(value, part);
  }
  for (Value value = kernel.region.begin; value < kernel.region.end; ++value) {
    const Node& node = graph[value];
    const bool joins = node.is<op::Concat>();
    for (int part = 0; node.stored && part < (joins ? node.operands.size() : 1); ++part)
      stored.emplace(value, joins ? part : -1);
  }
  require(computed == stored, "a kernel must compute each of its stored values once");
}

void verify_accesses(const Plan& plan, const Kernel& kernel) {
  const Graph& graph = plan.graph;
  for (Value value = kernel.region.begin; value < kernel.region.end; ++value) {
    require(plan.buffers.contains(value) == lists(kernel.writes, value),
            "a kernel must write the buffers of its values");
    for (const Value x : graph[value].operands) {
      require(kernel.region.contains(x) || graph[x].is<op::Constant>() || lists(kernel.reads, x),
              "a kernel uses a value that it does not read");
    }
  }
  for (const Value value : kernel.writes)
    require(kernel.region.contains(value), "a kernel writes another's value");
  for (const Value value : kernel.reads) {
    require(plan.buffers.contains(value), "a kernel reads a value that has no buffer");
    const Buffer& buffer = plan.buffers.at(value);
    require(buffer.space != Buffer::Space::Scratch, "a kernel reads another's scratch");
    require(kernel.bound.covers(graph[value].type.rows - (buffer.rows - buffer.ring)),
            "a buffer drops steps that are read outside their loop");
  }
}

void verify_loops(const Plan& plan, const std::vector<Step>& steps,
                  const std::vector<std::pair<Rows, bool>>& around) {
  for (const Step& step : steps) {
    std::vector<std::pair<Rows, bool>> loops;
    if (!step.body.empty()) {
      loops = around;
      loops.emplace_back(Rows{step.index}, step.reverse);
      verify_loops(plan, step.body, loops);
      continue;
    }
    for (const Region& scan : plan.graph.regions) {
      if (scan.is_scan() && scan.contains(plan.kernels[step.kernel].region.begin))
        loops.emplace_back(scan.rows, scan.kind == Region::Kind::ReverseScan);
    }
    require(loops == around, "a kernel's loops are not the scans around it");
  }
}

}  // namespace

void verify_against_graph(const Plan& plan) {
  std::set<Value> starts;
  std::set<std::string> names;
  for (const Kernel& kernel : plan.kernels) {
    require(starts.insert(kernel.region.begin).second && names.insert(kernel.name).second,
            "a kernel appears twice");
    verify_nests(plan.graph, kernel);
    verify_accesses(plan, kernel);
  }
  for (const Region& region : plan.graph.regions)
    require(region.is_scan() || starts.contains(region.begin), "a kernel of the graph never runs");
  for (const auto& [value, buffer] : plan.buffers) {
    require(plan.graph[value].type.rows.covers(buffer.rows) && buffer.rows.covers(buffer.ring),
            "a buffer has rows that its value lacks");
  }
  verify_loops(plan, plan.run, {});
}

}  // namespace heed::ir
