// Which values go to memory, and what each of those reads from memory when the rest are computed
// where they are used.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace heed::passes {

// Sets Node::stored throughout a distributed graph. If `packs` is false, as on a GPU, Pack nodes
// are not stored, and a product reads the Pack's operand directly.
ir::Graph choose_stored(ir::Graph graph, bool packs);

// Whether the value's rows, besides the batch, are two sequences at full length, as those of
// attention's scores are. A prefix of a sequence does not count.
bool is_pairwise(const ir::Graph& graph, const ir::Node& node);

// Unmarks the stored pairwise values that every reader could compute for its own rows, and returns
// which. Each kernel then stores a copy of its own, in scratch memory.
std::vector<bool> choose_local(ir::Graph& graph);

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
