// A kernel's code names no value of the graph. It finds its buffers and its random sites in a table
// of operands, so kernels that differ only in those, as the layers of a stack do, share their code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/plan.h"

namespace heed::ir {

// One entry of the table that a kernel is run with.
struct Operand {
  std::int64_t value = 0;
  std::int64_t site = 0;  // If the value is an op::Random.
};

// Sets Kernel::operands and Kernel::code, once the buffers have been placed.
void share_code(Plan& plan);

std::vector<Operand> operand_table(const Plan& plan, const Kernel& kernel);

// Bytes that are equal for two kernels of a plan only if a back end would make the same code for
// both. Anything that a generator reads must therefore be among them.
std::string fingerprint(const Plan& plan, const Kernel& kernel);
// The same for one node: its operator and type, without its operands or its random site.
std::string fingerprint(const Node& node);

}  // namespace heed::ir
