// Lowers a fused graph to the loop IR.
#pragma once

#include "ir/plan.h"

namespace heed::passes {

ir::Plan make_plan(ir::Graph fused);

// The second half of make_plan: gives a plan that has its kernels and steps its buffers.
void plan_memory(ir::Plan& plan);

}  // namespace heed::passes
