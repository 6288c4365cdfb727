// Turns regions into steps, and each kernel's stored values into as few loop nests as possible.
#include "passes/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ir/operands.h"
#include "ir/placement.h"
#include "ir/text.h"
#include "ir/verify_plan.h"
#include "passes/storage.h"

namespace heed::passes {
namespace {

using namespace ir;

class LoopNestBuilder {
 public:
  explicit LoopNestBuilder(const Graph& graph) : graph_(graph) {}

  std::vector<LoopNest> build(const Region& region) {
    for (Value value = region.begin; value < region.end; ++value) {
      const Node& node = graph_[value];
      if (!node.stored) continue;
      if (node.is<op::Concat>()) {
        for (int part = 0; part < node.operands.size(); ++part)
          add({value, part}, reads_of(graph_, value, part));
      } else {
        add({value}, reads_of(graph_, value));
      }
    }
    return std::move(nests_);
  }

 private:
  bool is_elementwise(const LoopNest::Item& item) const {
    return item.part >= 0 || graph_[item.value].is_pointwise();
  }

  bool fits(const LoopNest& nest, const LoopNest::Item& item) const {
    const LoopNest::Item& first = nest.items[0];
    return is_elementwise(item) &&
           (is_elementwise(first) || graph_.is_product(graph_[first.value])) &&
           graph_[first.value].type.rows == graph_[item.value].type.rows &&
           graph_[nest_value(graph_, first)].type.shape ==
               graph_[nest_value(graph_, item)].type.shape;
  }

  void add(const LoopNest::Item& item, const std::vector<Read>& reads) {
    std::size_t nest = 0;
    for (const Read& read : reads) {
      const auto written = last_nest_.find(read.source);
      if (written == last_nest_.end() || !read.stays_in_row()) continue;
      const bool in_register = read.in_place && !graph_[read.source].is<op::Concat>();
      nest = std::max(nest, written->second + (in_register ? 0 : 1));
    }
    while (nest < nests_.size() && !fits(nests_[nest], item)) ++nest;
    if (nest == nests_.size()) nests_.emplace_back();
    nests_[nest].items.push_back(item);
    last_nest_[item.value] = std::max(last_nest_[item.value], nest);
  }

  const Graph& graph_;
  std::vector<LoopNest> nests_;
  std::map<Value, std::size_t> last_nest_;
};

class StepBuilder {
 public:
  explicit StepBuilder(Plan& plan)
      : plan_(plan), graph_(plan.graph), is_output_(graph_.output_values()) {}

  std::vector<Step> steps_until(Value end, Rows bound) {
    std::vector<Step> steps;
    while (next_ < graph_.regions.size() && graph_.regions[next_].begin < end) {
      const Region& region = graph_.regions[next_++];
      if (region.is_scan()) {
        steps.push_back({.index = region.rows.list()[0],
                         .reverse = region.kind == Region::Kind::ReverseScan,
                         .body = steps_until(region.end, bound | region.rows)});
        continue;
      }
      (prepares(region) ? plan_.prepare : steps)
          .push_back({static_cast<int>(plan_.kernels.size())});
      plan_.kernels.push_back(
          {name_of(region), region, bound, LoopNestBuilder(graph_).build(region)});
    }
    return steps;
  }

 private:
  // Whether the kernel depends on parameters alone. Outputs are written afresh by every run.
  bool prepares(const Region& region) {
    const auto is_fixed = [&](Value x) {
      return region.contains(x) || prepared_.contains(x) ||
             graph_[x].is<op::Parameter, op::Constant>();
    };
    for (Value value = region.begin; value < region.end; ++value) {
      if (!graph_[value].type.rows.empty() ||
          !std::ranges::all_of(graph_[value].operands, is_fixed) || is_output_[value]) {
        return false;
      }
    }
    for (Value value = region.begin; value < region.end; ++value) prepared_.insert(value);
    return true;
  }

  // The nearest named value that `value` is made from. A product is known by its weight.
  std::string origin_of(Value value) const {
    constexpr std::size_t kMostVisited = 256;
    std::vector<Value> queue{value};
    for (std::size_t i = 0; i < std::min(queue.size(), kMostVisited); ++i) {
      const Node& node = graph_[queue[i]];
      if (!node.name.empty()) return node.name;
      if (graph_.is_product(node)) queue.push_back(node.operands[1]);
      queue.insert(queue.end(), node.operands.begin(), node.operands.end());
    }
    return "constants";
  }

  // After its last named value, or else what its first is made from, for profilers and debuggers.
  std::string name_of(const Region& region) {
    Value first = region.end - 1;
    std::string subject;
    for (Value value = region.end; value-- > region.begin;) {
      if (graph_[value].stored) first = value;
      if (graph_[value].stored && subject.empty()) subject = graph_[value].name;
    }
    if (subject.empty()) subject = "of." + origin_of(first);
    for (const std::string_view form : {".packed", ".bf16"}) {
      if (subject.ends_with(form)) subject.resize(subject.size() - form.size());
    }
    const std::string name = fmt::format(
        "{}.{}", graph_[first].is<op::Pack>() ? "pack" : region_name(region.kind), subject);
    const int copy = copies_[name]++;
    return copy == 0 ? name : fmt::format("{}'{}", name, copy);
  }

  Plan& plan_;
  const Graph& graph_;
  std::vector<bool> is_output_;
  std::map<std::string, int> copies_;
  std::size_t next_ = 0;
  std::set<Value> prepared_;
};

}  // namespace

Plan make_plan(Graph fused, const CompileOptions& options) {
  Plan plan{.graph = std::move(fused)};
  if (options.target.gpu) require_for_gpu(plan);
  plan.run = StepBuilder(plan).steps_until(plan.graph.size(), {});
  plan_memory(plan, options.in_place);
  schedule(plan, options);
  verify_against_graph(plan);
  place_buffers(plan);
  verify(plan);
  share_code(plan);
  return plan;
}

}  // namespace heed::passes
