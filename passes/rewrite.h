// Rebuilds a graph node by node. Dead nodes are dropped and equal ones shared on the way.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace heed::passes {

// `node` is the old graph's node `old`, with its operands in the new graph. Returns its
// replacement, which may lack rows or be a scalar, or nothing to keep it. The carries that close
// cycles are always kept.
using Rule =
    std::function<std::optional<ir::Value>(ir::Builder&, const ir::Node& node, ir::Value old)>;

ir::Graph rewrite(const ir::Graph& graph, const Rule& rule);

// Drops what no output needs, except inputs and parameters.
ir::Graph prune(const ir::Graph& graph);

}  // namespace heed::passes
