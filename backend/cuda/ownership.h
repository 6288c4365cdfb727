// Finds the kernels of a scan that can be dealt to a team's blocks by column. A block that takes
// the same columns in consecutive kernels reads only what it wrote, and need not wait for the
// others: a cell's gates then follow their product at once.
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

// Whether the kernel touches a feature of `value` only for its own features that are a multiple of
// `period` away.
bool keeps_columns(const ir::Graph& graph, const ir::Kernel& kernel, ir::Value value,
                   std::int64_t period);

}  // namespace heed::backend::cuda
