// Two analyses that make a decoded kernel run faster.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/standin/machine/kernel.h"

namespace heed::standin {

// Ranks instructions in reverse postorder, so that where paths join comes after all of them.
void rank_instructions(Kernel& kernel);

// Replaces the numbers of registers with rows. Registers that live within one basic block share
// rows, which keeps a warp in the processor's cache. `outputs` has, for each instruction, a bit
// for each operand that it writes.
void assign_rows(Kernel& kernel, const std::vector<std::uint16_t>& outputs,
                 std::uint32_t registers);

}  // namespace heed::standin
