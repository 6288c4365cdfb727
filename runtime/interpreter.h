// The oracle: evaluates a graph in float64, one example and position at a time, on demand. It
// ignores regions and never touches padding, so it shares no scheduling with compiled code.
#pragma once

#include "ir/graph.h"
#include "runtime/inputs.h"

namespace heed::runtime {

// Returns the graph's outputs in F64, padded with zeros. A graph that has not been batched sees the
// first example alone.
Tensors interpret(const ir::Graph& graph, const Inputs& inputs);

}  // namespace heed::runtime
