// How a kernel is run: which generator makes its code, and how its work is cut into tasks. The
// planner chooses it (passes/schedule.cpp), and back ends and the runtime only follow it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ir/type.h"

namespace heed::ir {

// Kernels never see padding. The runtime lists the real points of `rows`, and cuts the list into
// blocks. There are `columns` tasks for each block.
struct Grid {
  Rows rows;
  bool by_example = false;  // Listed with the batch outermost, not in memory order.
  std::int64_t block = 0;   // The most points in a block; 0 for a single block.
  std::int64_t unit = 1;    // All blocks but the last are a multiple of this.
  // If each thread can have this many points, the threads divide the points among them, and not the
  // columns. A thread then has the same rows in one kernel after another, and finds them in its
  // own cache.
  std::int64_t enough = 1;
  std::int64_t columns = 1;
  // With a single block: the most tasks that a column may become, so that no thread is idle.
  std::int64_t most_parts = 1;

  std::vector<IndexId> order() const {
    std::vector<IndexId> indices = rows.list();
    if (by_example) std::ranges::sort(indices);
    return indices;
  }
};

// A GPU's schedules have a kind and no sizes, which its back end fits to the card.
struct Schedule {
  enum class Kind : std::uint8_t {
    Rows,          // A task takes each of its points through all the loop nests in turn.
    RowGroups,     // Its points go through each nest together, a window of a sequence at a time.
    Features,      // There are no rows, so tasks divide each nest's first feature axis.
    Product,       // Rows times a weight. A task makes one block, and runs the epilogue on it.
    ProductRows,   // The same, but a task makes whole rows, and takes them through further nests.
    OuterProduct,  // A weight's gradient: outer products, summed over the grid's points.
    Pack,          // Rearranges a product's right operand into panels.
    Scatter,       // On a GPU, adds rows into a table.
    Distinct,      // Groups equal ids. The runtime does this itself, with no generated code.
  };
  Kind kind = Kind::Rows;
  Grid grid;
  std::int64_t panel = 1;   // Of products and packing: see ProductTile.
  std::int64_t groups = 1;  // The ranges that a product's columns are cut into.
  std::int64_t height = 1;  // The rows of a matrix that a task sums (OuterProduct) or packs.
  std::int64_t window = 1;  // Of RowGroups, in positions.
  bool library = false;     // A GPU may hand this product to its vendor's library.

  bool multiplies() const {
    return kind == Kind::Product || kind == Kind::ProductRows || kind == Kind::OuterProduct;
  }
};

}  // namespace heed::ir
