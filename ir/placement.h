// The parts of a plan's memory that follow from the rest of it, and so are not in its text.
#pragma once

#include "ir/plan.h"

namespace heed::ir {

// Given buffers, and kernels with their reads and writes, sizes the buffers' rows and lets those
// with separate lifetimes share a place.
void place_buffers(Plan& plan);

}  // namespace heed::ir
