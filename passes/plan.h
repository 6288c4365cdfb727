// Lowers a fused graph to the loop IR.
#pragma once

#include "ir/plan.h"

namespace heed::passes {

// With `in_place`, even the inputs and outputs that have rows are the caller's arrays.
ir::Plan make_plan(ir::Graph fused, bool in_place = false);

// The second half of make_plan: gives a plan that has its kernels and steps its buffers.
void plan_memory(ir::Plan& plan, bool in_place);

}  // namespace heed::passes
