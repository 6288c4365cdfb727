// Times launches one at a time.
#pragma once

#include "runtime/cuda/recording.h"
#include "runtime/executable.h"

namespace heed::runtime::cuda {

// Runs the operations, and adds each one's time to its kernel's. A scan's is divided among its
// phases by the cycles that it counted in `clocks`, which has a word for each kernel.
void run_timed(const Device& device, std::span<const Operation> operations,
               const Allocation& clocks, std::vector<KernelProfile>& profile);

}  // namespace heed::runtime::cuda
