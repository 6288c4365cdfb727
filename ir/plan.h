// The loop IR: a plan for running a fused graph. It gives buffers, sequential loops, and parallel
// kernels with their schedules, reads and writes. What a kernel computes stays in the graph.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/schedule.h"

namespace heed::ir {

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
  std::int64_t points = 1;  // Scratch may hold this many of a task's points at once.
  // It lies above these buffers of its space, which are live at the same time as it is.
  std::vector<Value> after;
};

// Loops over features. They compute a single reduction, or elementwise values of one shape,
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
  Schedule schedule;
  // These two follow from the rest: see ir/operands.h.
  std::vector<Value> operands;
  int code = 0;  // The first kernel of the plan that has the same code as this one.

  Value first() const { return nests[0].items[0].value; }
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

}  // namespace heed::ir
