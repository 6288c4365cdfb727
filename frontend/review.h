// The checks that can be made only once the whole spec has been run without an error.
#pragma once

#include <optional>

#include "frontend/context.h"

namespace heed::frontend {

// Reports unknown names in code that was not run, a `var` that no loop assigns, unused values, and
// parameters that `loss` does not train.
void review(Context& context, const Program& program, std::optional<ir::Value> loss);

}  // namespace heed::frontend
