// Holds a GPU to the processor before it is trusted with a program: cards and drivers vary more
// than tests can cover.
#pragma once

#include "driver/compile.h"

namespace heed::driver {

// Runs a small random batch on both, unless the cache remembers that they agreed. Throws
// std::runtime_error if they differ. `compiled` is `graph`, for the options' GPU.
void check_against_processor(const std::shared_ptr<const ir::Compiled>& compiled,
                             const ir::Graph& graph, const CompileOptions& options);

}  // namespace heed::driver
