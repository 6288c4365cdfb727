// Splits large sums in two, for a GPU. A result without rows has too few elements to occupy
// thousands of threads. So where each element has very many terms, a first stage makes partial
// sums, which keep some rows, and a second adds those up.
#include <algorithm>

#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {

using namespace ir;

Graph stage(const Graph& graph, const CompileOptions& options) {
  if (!options.target.gpu) return graph;
  return rewrite(graph, [](Builder& b, const Node& node, Value) -> std::optional<Value> {
    if (!node.type.rows.empty() || b.graph().is_product(node)) return {};
    Op first = node.op;
    auto* reduce = std::get_if<op::Reduce>(&first);
    auto* dot = std::get_if<op::Dot>(&first);
    if (reduce == nullptr && dot == nullptr) return {};
    Rows& over = dot != nullptr ? dot->over : reduce->over;
    const Rows all = over;
    const bool sums_features = std::ranges::any_of(node.operands, [&](Value x) {
      return element_count(b.type(x).shape) > element_count(node.type.shape);
    });
    if (all.empty() || (all.size() < 3 && !sums_features)) return {};
    // The first stage sums over the last index, which is safe because it is no other index's
    // parent.
    over = all.size() < 3 ? Rows{} : Rows{std::ranges::max(all.list())};
    const Labels labels = default_labels(node.type.shape.size());
    return b.reduce(dot != nullptr ? op::Reduce::Kind::Sum : reduce->kind,
                    b.add_node(first, node.operands), labels, labels, all - over);
  });
}

}  // namespace heed::passes
