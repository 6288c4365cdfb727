// Which values go to memory, and what each of those reads from memory when the rest are computed
// where they are used.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace heed::passes {

// Sets Node::stored throughout a distributed graph, and gives each output a value of its own.
ir::Graph choose_stored(ir::Graph graph);

// Whether each element comes from at most one element of each operand, so that any one can be
// computed alone.
bool is_pointwise(const ir::Node& node);

struct Read {
  ir::Value source = 0;
  ir::Rows shifted;       // Read one position away along these, by a carry.
  ir::Rows moved;         // Read anywhere along these.
  bool in_place = false;  // Read only at the reader's own row and feature.

  bool stays_in_row() const { return shifted.empty() && moved.empty(); }
  auto operator<=>(const Read&) const = default;
};

// The stored values, inputs and parameters that computing `value` reads.
std::vector<Read> reads_of(const ir::Graph& graph, ir::Value value);
// The same, for one part of a concatenation.
std::vector<Read> reads_of(const ir::Graph& graph, ir::Value value, int part);

}  // namespace heed::passes
