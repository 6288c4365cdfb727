// The parts of a plan's memory that follow from the rest of it, and so are not in its text.
#pragma once

#include "ir/plan.h"

namespace heed::ir {

// Whether all examples go through a loop's kernels in step, or some may be ahead of others.
enum class Pace : std::uint8_t { Together, Apart };

// Given buffers, and kernels with their reads and writes, sizes the buffers' rows and lets those
// with separate lifetimes share a place.
void place_buffers(Plan& plan, Pace pace = Pace::Together);

}  // namespace heed::ir
