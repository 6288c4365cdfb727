// The loop IR: a plan for running a fused graph. It gives buffers, sequential loops, and parallel
// kernels with their reads and writes. What a kernel computes stays in the graph, and how it is
// tiled is left to the back end.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace heed::ir {

// The columns of a packed matrix are padded to this, a multiple of every back end's panel width.
inline constexpr std::int64_t kPackedColumns = 64;

// The most rows that a kernel takes through each loop nest together, as a product that is followed
// by more loop nests does.
inline constexpr std::int64_t kWholeRows = 48;

// One row of features for each point of `rows`, in the order of Rows::list. Rows beyond an
// example's length are never written, and nothing may depend on what they hold.
struct Buffer {
  enum class Space : std::uint8_t {
    External,  // The caller's array. Its features are dense, and its rows have any strides.
    Prepared,  // Written when parameters change.
    Arena,     // Shares memory with buffers that are dead meanwhile.
    Scratch,   // Each thread has its own, which lives for one row of one kernel.
  };
  Space space = Space::Arena;
  Rows rows;  // The value's rows, less those of which only the current position is kept.
  Rows ring;  // Those of `rows` of which only two positions are kept, by parity.
  std::int64_t row_bytes = 0;
  bool whole_rows = false;  // Scratch for kWholeRows rows at once.
  // The buffers of its space that it is placed after, since they are live at the same time.
  std::vector<Value> after;
};

// One loop nest over features. It holds a single reduction, or elementwise values of one shape,
// each of which the later ones can take from a register.
struct LoopNest {
  struct Item {
    Value value = 0;
    int part = -1;  // For a concatenation, the operand that is written here.
  };
  std::vector<Item> items;
};

struct Kernel {
  std::string name;
  Region region;
  Rows bound;  // The indices of the loops around it.
  std::vector<LoopNest> nests;
  std::vector<Value> reads;
  std::vector<Value> writes;
};

// A kernel or, if it has a body, a sequential loop.
struct Step {
  int kernel = 0;
  IndexId index = 0;
  bool reverse = false;
  std::vector<Step> body;
};

struct Plan {
  Graph graph;
  std::map<Value, Buffer> buffers;  // A stored value has none if it never leaves its nest.
  std::vector<Value> placement;     // The buffers, each later than all in its `after`.
  std::vector<Kernel> kernels;
  std::vector<Step> prepare;
  std::vector<Step> run;
};

// The value that an item's loop nest runs over: itself, or the part being concatenated.
inline Value nest_value(const Graph& graph, const LoopNest::Item& item) {
  return item.part < 0 ? item.value : graph[item.value].operands[item.part];
}

inline const Shape& nest_shape(const Graph& graph, const LoopNest& nest) {
  return graph[nest_value(graph, nest.items[0])].type.shape;
}

inline bool is_reduction(const Graph& graph, const LoopNest& nest) {
  return nest.items[0].part < 0 && !graph[nest.items[0].value].is_pointwise();
}

// Whether each of its points reads rows other than its own, as attention does.
bool reads_other_rows(const Graph& graph, const Kernel& kernel);

// The step's kernel, or all those within it.
std::vector<int> kernels_of(const Step& step);

std::string print(const Plan& plan);

// Throws InternalError if a kernel reads what has not been written, or two buffers that are live at
// once could overlap.
void verify(const Plan& plan);

}  // namespace heed::ir
