// Questions about what a value of the graph depends on.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace heed::frontend {

// Something that is not known when a prediction is made, and where it is used.
struct Leak {
  std::optional<ir::Value> input;  // The input that is read; if none, the whole length is needed.
  ir::Location where;
};

// Whether `logits` depends on the input `target`.
std::optional<Leak> find_leak(const ir::Graph& graph, ir::Value logits, ir::Value target);

// Whether `logits`, other than through `previous`, depends on an input along `step`, on a later
// step, or on how many steps there are.
std::optional<Leak> find_look_ahead(const ir::Graph& graph, ir::Value logits, ir::Value previous,
                                    ir::IndexId step);

// For each value, whether a gradient flows to it from `loss`.
std::vector<bool> gets_gradient(const ir::Graph& graph, ir::Value loss);

}  // namespace heed::frontend
