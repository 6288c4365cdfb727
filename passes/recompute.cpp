// Over long sequences, a weight for each pair of positions is too much to keep. This pass leaves
// only a softmax's largest score and its total to be stored, for each query, so that `fuse` can
// have each kernel that wants the weights compute them again.
#include <algorithm>

#include "ir/arithmetic.h"
#include "passes/components.h"
#include "passes/passes.h"
#include "passes/rewrite.h"
#include "passes/storage.h"

namespace heed::passes {

using namespace ir;

Graph recompute(const Graph& graph, const CompileOptions& options) {
  if (!options.long_sequences) return graph;
  const std::vector<int> recurrence = recurrences(graph);
  return rewrite(graph, [&](Builder& b, const Node& node, Value old) -> std::optional<Value> {
    if (!node.is<op::Softmax, op::SoftmaxGrad>() || !is_pairwise(graph, node) ||
        std::ranges::count(recurrence, recurrence[old]) > 1)
      return {};
    const Labels all = default_labels(node.type.shape.size());
    const Value x = node.operands[0];
    if (const auto* gradient = node.as<op::SoftmaxGrad>()) {
      return b.mul(
          x, b.sub(node.operands[1], b.dot(x, all, node.operands[1], all, all, {gradient->index})));
    }
    // If every score is masked (-inf), the two lower bounds make the weights 0 rather than NaN.
    const Rows over{node.as<op::Softmax>()->index};
    const Value largest = b.map(Function::Max, {b.reduce(op::Reduce::Kind::Max, x, all, all, over),
                                                b.constant(-kLargestFloat)});
    const Value power = b.map(Function::Exp, {b.sub(x, largest)});
    return b.mul(power,
                 b.div(b.constant(1), b.map(Function::Max, {b.sum(power, over), b.constant(1)})));
  });
}

}  // namespace heed::passes
