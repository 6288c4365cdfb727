// The oracle: evaluates a graph in float64, one example and position at a time, on demand. It
// ignores regions and never touches padding, so it shares no scheduling with compiled code.
#pragma once

#include "ir/graph.h"
#include "runtime/inputs.h"

namespace heed::runtime {

// Returns the graph's outputs. A graph that has not been batched sees the first example alone.
Arrays interpret(const ir::Graph& graph, const Feed& feed);

}  // namespace heed::runtime
