// The parts of a plan's memory that follow from the rest of it, and so are not in its text.
#pragma once

#include <cstdint>
#include <span>

#include "ir/plan.h"

namespace heed::ir {

// Whether all examples go through a loop's kernels in step, or some may be ahead of others.
enum class Pace : std::uint8_t { Together, Apart };

// Given buffers, and kernels with their schedules, reads and writes, sizes the buffers' rows and
// lets those with separate lifetimes share a place.
void place_buffers(Plan& plan, Pace pace = Pace::Together);

// By index: the batch size, and the longest lengths.
using Extents = std::span<const std::int64_t>;

std::int64_t buffer_bytes(const Plan& plan, Value value, Extents extents);

// Sets the offset, from `start` up, of each buffer of the space. Returns where the last one ends.
// `offsets` and `ends` have a place for each value.
std::int64_t assign_offsets(const Plan& plan, Buffer::Space space, Extents extents,
                            std::int64_t start, std::span<std::uintptr_t> offsets,
                            std::span<std::int64_t> ends);

}  // namespace heed::ir
