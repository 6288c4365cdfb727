// The graph's typing rules and invariants.
#pragma once

#include <span>

#include "ir/graph.h"

namespace heed::ir {

// The type of `op` applied to `operands`. `given` supplies what they leave open: the whole type of
// a source or Carry, the element of a Convert or Pack, the shape of a Broadcast, Reshape, Slice or
// Scatter, and a Broadcast's rows. Throws InternalError if they do not fit.
Type infer_type(const Graph& graph, const Op& op, std::span<const Value> operands,
                const Type& given);

// Whether a scan over `index` has computed the node's operands wherever the node reads them, by the
// time that it reaches the node.
bool is_causal(const Graph& graph, const Node& node, IndexId index, bool reverse);

// Throws InternalError, naming the node, if the graph is ill-typed or its regions cannot be run.
void verify(const Graph& graph);

}  // namespace heed::ir
