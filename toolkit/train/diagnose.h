// Finds the value at which a computation stops being finite.
#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"
#include "runtime/inputs.h"

namespace heed::runtime {

// Interprets a batched graph, and traces an output that f32 cannot hold back to the first value
// that went wrong. Returns its name and place; or nothing, if every output is finite.
struct Culprit {
  std::string description;
  ir::Location where;
};
std::optional<Culprit> find_non_finite(ir::Graph graph, const Feed& feed);

}  // namespace heed::runtime
