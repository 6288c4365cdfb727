// A Reduce or a Dot, as the generators for every target see it.
#pragma once

#include "backend/emitter.h"

namespace heed::backend {

struct Contraction {
  std::vector<ir::Labels> operands;
  ir::Labels kept;
  ir::Rows over;
  bool sums = true;
  ir::Labels summed;
  ir::Shape summed_shape;
  char lane = 0;  // The label that vectors run along: the last one of the largest operand.
  std::int64_t lane_size = 1;

  Contraction(const ir::Graph& graph, const ir::Node& node);

  int lane_axis(const ir::Labels& labels) const { return static_cast<int>(labels.find(lane)); }
  // `so_far` with one more term: that of the elements `result`, at the point and the summed
  // features of `term`.
  Lanes add_term(Emitter& emitter, const ir::Node& node, const Access& result, const Access& term,
                 Lanes so_far) const;
};

}  // namespace heed::backend
