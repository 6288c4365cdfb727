// Finds the kernels of a scan whose columns can be divided among a team's blocks. A block that
// takes the same columns in consecutive kernels reads only what it wrote, so it need not wait for
// the others. A cell's gates can then follow their product with no barrier across the team.
#pragma once

#include "ir/plan.h"

namespace heed::backend::cuda {

// Block r has the features [r * width, (r + 1) * width) of each run of `period`.
struct Columns {
  std::int64_t period = 0;
  std::int64_t width = 0;

  bool operator==(const Columns&) const = default;
};

// For a kernel that is elementwise over one vector for each example, that vector's size; else 0.
std::int64_t elementwise_size(const ir::Plan& plan, const ir::Kernel& kernel);

// Whether the kernel, to compute its feature i, touches only those features of `value` that equal i
// modulo `period`.
bool keeps_columns(const ir::Graph& graph, const ir::Kernel& kernel, ir::Value value,
                   std::int64_t period);

}  // namespace heed::backend::cuda
