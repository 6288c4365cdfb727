#include "backend/contraction.h"

#include <algorithm>

namespace heed::backend {

using namespace ir;

Contraction::Contraction(const Graph& graph, const Node& node) {
  if (const auto* dot = node.as<op::Dot>()) {
    std::tie(operands, kept, over) =
        std::tuple(std::vector{dot->left, dot->right}, dot->to, dot->over);
  } else {
    const auto& reduce = *node.as<op::Reduce>();
    std::tie(operands, kept, over) = std::tuple(std::vector{reduce.from}, reduce.to, reduce.over);
    sums = reduce.kind == op::Reduce::Kind::Sum;
  }
  std::int64_t largest = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Shape& shape = graph[node.operands[i]].type.shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if ((kept + summed).find(operands[i][axis]) != Labels::npos) continue;
      summed += operands[i][axis];
      summed_shape.push_back(shape[axis]);
    }
    if (!shape.empty() && element_count(shape) > largest) {
      largest = element_count(shape);
      lane = operands[i].back();
      lane_size = shape.back();
    }
  }
}

Lanes Contraction::add_term(Emitter& emitter, const Node& node, const Access& result,
                            const Access& term, Lanes so_far) const {
  Access all{term.point, result.features, lane_axis(kept + summed),
             std::max(result.count, term.count)};
  all.features.insert(all.features.end(), term.features.begin(), term.features.end());
  const auto factor = [&](int i) {
    return emitter.get_real(node.operands[i], all.relabelled(kept + summed, operands[i]));
  };
  const Lanes first = factor(0);
  if (operands.size() == 2) return lanes::apply(Instruction::MulAdd, first, factor(1), so_far);
  return sums ? lanes::add(so_far, first) : lanes::larger(so_far, first);
}

}  // namespace heed::backend
