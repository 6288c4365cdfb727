// Lowers a fused graph to the loop IR.
#pragma once

#include "ir/plan.h"
#include "passes/options.h"

namespace heed::passes {

ir::Plan make_plan(ir::Graph fused, const CompileOptions& options);

// Two stages of make_plan. The first gives buffers to a plan that has its kernels and steps, and
// the second then gives each kernel its schedule.
void plan_memory(ir::Plan& plan, bool in_place);
void schedule(ir::Plan& plan, const CompileOptions& options);

}  // namespace heed::passes
