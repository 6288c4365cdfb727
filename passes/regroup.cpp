// Reassociates sums so that the terms that change least are added first: (query + key) + bias
// becomes (bias + key) + query. The inner sum then has fewer rows, or is off the recurrence, and so
// is computed less often or for all steps at once.
#include <algorithm>
#include <map>
#include <tuple>

#include "passes/components.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {

using namespace ir;

Graph regroup(const Graph& graph, const CompileOptions& options) {
  const std::vector<int> recurrence = recurrences(graph);
  const auto users = graph.users();
  using Rate = std::tuple<bool, int, Rows>;
  const auto rate = [&](Value term, Value sum) {
    const Rows rows = graph[term].type.rows;
    return Rate(recurrence[term] == recurrence[sum], rows.size(), rows);
  };
  // An inner sum is flattened into its user only if it runs just as often. One that runs less often
  // already saves work.
  const auto is_inner = [&](Value term, Value sum) {
    if (!graph[term].applies(Function::Add) || users[term].size() != 1) return false;
    const bool sum_recurs = std::ranges::any_of(
        graph[sum].operands, [&](Value x) { return recurrence[x] == recurrence[sum]; });
    return graph[term].type.rows == graph[sum].type.rows &&
           (recurrence[term] == recurrence[sum]) == sum_recurs;
  };

  // For each sum, its terms in the old graph and the new.
  std::vector<std::vector<std::pair<Value, Value>>> terms(graph.size());
  return rewrite(graph, [&](Builder& b, const Node& node, Value old) -> std::optional<Value> {
    if (!node.applies(Function::Add)) return {};
    for (const int i : {0, 1}) {
      const Value term = graph[old].operands[i];
      if (!is_inner(term, old)) {
        terms[old].emplace_back(term, node.operands[i]);
      } else if (terms[old].empty()) {
        terms[old] = std::move(terms[term]);
      } else {
        terms[old].insert(terms[old].end(), terms[term].begin(), terms[term].end());
      }
    }
    if (users[old].size() == 1 && graph[users[old][0]].applies(Function::Add) &&
        is_inner(old, users[old][0]))
      return {};

    std::map<Rate, Value> groups;
    for (const auto& [term, value] : terms[old]) {
      const auto [group, fresh] = groups.emplace(rate(term, old), value);
      if (!fresh) group->second = b.add(group->second, value);
    }
    // Outside a recurrence, regrouping is not worthwhile if it would only move biases among terms
    // that have all of the sum's rows.
    const bool uneven = groups.size() > 2 || std::get<0>(groups.rbegin()->first) ||
                        std::get<2>(groups.rbegin()->first) != node.type.rows;
    if (terms[old].size() == 2 || !uneven) return {};
    if (options.remarks != nullptr) {
      options.remarks->push_back(
          {Remark::Kind::Hoisted, true, node.where, describe(graph, old),
           "the terms that change least are added first, apart from the others"});
    }
    std::optional<Value> total;
    for (const auto& [group_rate, sum] : groups) total = total ? b.add(*total, sum) : sum;
    return total;
  });
}

}  // namespace heed::passes
