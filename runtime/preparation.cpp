#include "runtime/preparation.h"

#include <fmt/format.h>
#include <algorithm>
#include <numeric>
#include <set>
#include "ir/operands.h"

namespace heed::runtime {

using namespace ir;

std::vector<bool> read_in_every_run(const Plan& plan) {
  std::vector<bool> read(plan.graph.size());
  for (const Step& step : plan.run) {
    for (const int kernel : kernels_of(step)) {
      for (const Value value : plan.kernels[kernel].reads) read[value] = true;
    }
  }
  return read;
}

std::vector<Preparation> split_preparations(const Plan& plan) {
  // A union-find over values, in which each kernel joins all that it reads and writes.
  std::vector<Value> parents(plan.graph.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](Value value) {
    while (parents[value] != value) value = parents[value] = parents[parents[value]];
    return value;
  };
  for (const Step& step : plan.prepare) {
    const Kernel& kernel = plan.kernels[step.kernel];
    for (const auto* values : {&kernel.reads, &kernel.writes}) {
      for (const Value value : *values) parents[root(value)] = root(kernel.first());
    }
  }

  const std::vector<bool> needed = read_in_every_run(plan);
  std::map<Value, Preparation> groups;
  std::set<Value> listed;
  for (const Step& step : plan.prepare) {
    const Kernel& kernel = plan.kernels[step.kernel];
    Preparation& group = groups[root(kernel.first())];
    group.steps.push_back(step);
    for (const Value value : kernel.writes)
      (needed[value] ? group.kept : group.temporary).push_back(value);
    for (const Value value : kernel.reads) {
      if (!plan.graph[value].is<op::Parameter>() || !listed.insert(value).second) continue;
      group.parameters.push_back(value);
      group.bytes += plan.buffers.at(value).row_bytes;
    }
  }
  std::vector<Preparation> all;
  all.reserve(groups.size());
  for (auto& [value, group] : groups) all.push_back(std::move(group));
  std::ranges::stable_sort(all, std::greater(), &Preparation::bytes);
  return all;
}

std::map<Value, WeightStore::Form*> find_forms(const Plan& plan, WeightStore& store,
                                               const std::string& place) {
  const Graph& graph = plan.graph;
  std::map<Value, WeightStore::Form*> known;
  const auto form_of = [&](Value value, std::int64_t panel) {
    const Node& node = graph[value];
    std::string key = place;
    for (const Value operand : node.operands)
      key += fmt::format(" {}", fmt::ptr(known.at(operand)));
    key += node.is<op::Parameter>()
               ? "=" + node.as<op::Parameter>()->name
               : fmt::format("/{}/{}", node.is<op::Pack>() ? panel : 0, fingerprint(node));
    WeightStore::Form& form = store.form(key);
    if (node.is<op::Parameter>()) form.parameters = {node.port()->name};
    for (const Value operand : node.operands)
      form.parameters.insert(known.at(operand)->parameters.begin(),
                             known.at(operand)->parameters.end());
    return &form;
  };

  std::map<Value, WeightStore::Form*> forms;
  for (const Step& step : plan.prepare) {
    const Kernel& kernel = plan.kernels[step.kernel];
    for (const Value value : kernel.operands) {
      if (graph[value].is_given()) known[value] = form_of(value, 0);
    }
    for (Value value = kernel.region.begin; value < kernel.region.end; ++value)
      known[value] = form_of(value, kernel.schedule.panel);
    for (const Value value : kernel.writes) forms[value] = known[value];
  }
  return forms;
}

}  // namespace heed::runtime
