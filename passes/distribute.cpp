// Loop distribution. Each strongly connected component with a cycle becomes a scan. Cutting that
// scan's carries and looking again finds the scans nested in it. All else stays outside:
// invariants, values that the loop reads but does not affect, and values that use its results
// without feeding back, such as weight gradients.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "ir/error.h"
#include "ir/verify.h"
#include "passes/components.h"
#include "passes/passes.h"

namespace heed::passes {
namespace {

using namespace ir;
using Values = std::vector<Value>;

// Each output needs a buffer of its own, and so a node of its own. The caller may change an
// output before it supplies the cotangents, so then nothing else may read that buffer.
Graph with_distinct_outputs(Graph graph) {
  std::set<Value> claimed;
  if (std::ranges::any_of(graph.nodes, &Node::is_cotangent)) {
    const std::vector<bool> backward = graph.dependents(&Node::is_cotangent);
    for (Value value = 0; value < graph.size(); ++value) {
      if (!backward[value]) claimed.insert(value);
    }
  }
  for (Output& output : graph.outputs) {
    const Node node = graph[output.value];
    if (!node.is_given() && claimed.insert(output.value).second) continue;
    graph.nodes.push_back(
        {op::Map{Function::Copy}, {output.value}, node.type, output.port.text(), node.where});
    output.value = graph.size() - 1;
  }
  return graph;
}

class Distributor {
 public:
  explicit Distributor(const Graph& graph)
      : graph_(graph), backward_(graph.dependents(&Node::is_cotangent)) {}

  Graph run() {
    Values all(graph_.size());
    std::iota(all.begin(), all.end(), 0);
    schedule(all, {});

    Graph result = graph_;
    result.regions = regions_;
    Values renamed(graph_.size());
    for (Value value = 0; value < graph_.size(); ++value) renamed[order_[value]] = value;
    for (Value value = 0; value < graph_.size(); ++value) {
      result.nodes[value] = graph_[order_[value]];
      for (Value& operand : result.nodes[value].operands) operand = renamed[operand];
    }
    for (Output& output : result.outputs) output.value = renamed[output.value];
    return result;
  }

 private:
  struct Component {
    Values members;
    bool cyclic = false;
    int waiting = 0;
    std::vector<int> successors;
  };

  bool is_stepped(Value value, Rows bound) const {
    return bound.empty() && graph_.stepped && graph_[value].type.rows.has(*graph_.stepped) &&
           !graph_[value].is<op::Input>();
  }

  std::vector<Edge> dependences(const Values& values, Rows bound) const {
    std::vector<Edge> edges;
    std::optional<int> first_stepped;
    for (int user = 0; user < values.size(); ++user) {
      const Node& node = graph_[values[user]];
      const bool cut = node.is<op::Carry>() && bound.has(node.as<op::Carry>()->index);
      for (std::size_t i = 0; i < (cut ? 1 : node.operands.size()); ++i) {
        const auto operand = std::ranges::lower_bound(values, node.operands[i]);
        if (operand != values.end() && *operand == node.operands[i])
          edges.emplace_back(operand - values.begin(), user);
      }
      // The caller feeds each step from the one before, which ties all of a step into one cycle.
      if (!is_stepped(values[user], bound)) continue;
      first_stepped = first_stepped.value_or(user);
      edges.insert(edges.end(), {{*first_stepped, user}, {user, *first_stepped}});
    }
    return edges;
  }

  std::vector<Component> condense(const Values& values, Rows bound) const {
    const std::vector<Edge> edges = dependences(values, bound);
    const std::vector<int> of = strong_components(static_cast<int>(values.size()), edges);
    std::vector<Component> components(values.empty() ? 0 : std::ranges::max(of) + 1);
    for (std::size_t i = 0; i < values.size(); ++i) components[of[i]].members.push_back(values[i]);
    for (const auto& [from, to] : edges) {
      if (of[from] == of[to]) {
        components[of[to]].cyclic = true;
      } else {
        components[of[from]].successors.push_back(of[to]);
        ++components[of[to]].waiting;
      }
    }
    return components;
  }

  Region scan_for(const Values& members, Rows bound) const {
    const auto fits = [&](IndexId index, bool reverse) {
      return !bound.has(index) && std::ranges::all_of(members, [&](Value value) {
        const auto inside = [&](Value x) { return std::ranges::binary_search(members, x); };
        return std::ranges::none_of(graph_[value].operands, inside) ||
               is_causal(graph_, graph_[value], index, reverse);
      });
    };
    if (is_stepped(members[0], bound)) {
      require(fits(*graph_.stepped, false), "a step depends on a later one");
      return {.kind = Region::Kind::Scan, .rows = {*graph_.stepped}};
    }
    for (const Value value : members) {
      const auto* carry = graph_[value].as<op::Carry>();
      if (carry != nullptr && fits(carry->index, carry->reverse)) {
        return {.kind = carry->reverse ? Region::Kind::ReverseScan : Region::Kind::Scan,
                .rows = {carry->index}};
      }
    }
    throw InternalError("a cycle runs in no one direction");
  }

  // Rounding or joining a step's values is cheapest while they are in cache.
  bool follows_scan(const Component& component, Value member) const {
    const Value value = component.members[0];
    return !component.cyclic && graph_[value].is<op::Convert, op::Concat>() &&
           backward_[value] == backward_[member];
  }

  // In dependence order, and otherwise in the order that they were written.
  void schedule(const Values& values, Rows bound) {
    std::vector<Component> components = condense(values, bound);
    std::map<Value, int> ready;
    for (int id = 0; id < components.size(); ++id) {
      if (components[id].waiting == 0) ready[components[id].members.back()] = id;
    }
    while (!ready.empty()) {
      std::vector<int> taken{ready.extract(ready.begin()).mapped()};
      Values members = components[taken[0]].members;
      const bool cyclic = components[taken[0]].cyclic;
      Region scan = cyclic ? scan_for(members, bound) : Region{};
      for (std::size_t i = 0; i < taken.size(); ++i) {
        for (const int id : components[taken[i]].successors) {
          if (--components[id].waiting != 0) continue;
          if (cyclic && follows_scan(components[id], members[0])) {
            taken.push_back(id);
            members.push_back(components[id].members[0]);
          } else {
            ready[components[id].members.back()] = id;
          }
        }
      }
      if (!cyclic) {
        order_.push_back(members[0]);
        continue;
      }
      const std::size_t slot = regions_.size();
      scan.begin = static_cast<Value>(order_.size());
      regions_.push_back(scan);
      std::ranges::sort(members);
      schedule(members, bound | scan.rows);
      regions_[slot].end = static_cast<Value>(order_.size());
    }
  }

  const Graph& graph_;
  std::vector<bool> backward_;
  Values order_;
  std::vector<Region> regions_;
};

}  // namespace

Graph distribute(const Graph& graph, const CompileOptions&) {
  return Distributor(with_distinct_outputs(graph)).run();
}

}  // namespace heed::passes
