// Holds a plan that was read from text to its graph.
#pragma once

#include "ir/plan.h"

namespace heed::ir {

// Throws InternalError unless the plan's kernels, loops and buffers compute its graph. The planner
// makes them so, but text may have been edited. The order of reads and writes is left to `verify`.
void verify_against_graph(const Plan& plan);

// Throws InternalError if a kernel reads a buffer that has not been written, or has been
// overwritten by another in the same place.
void verify(const Plan& plan);

// Throws UserError if the plan holds what only a processor can run.
void require_for_gpu(const Plan& plan);

}  // namespace heed::ir
