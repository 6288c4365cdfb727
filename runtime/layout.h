// Where a plan's buffers lie, for a batch of given extents.
#pragma once

#include <cstdint>
#include <span>

#include "ir/plan.h"

namespace heed::runtime {

// By index: the batch size, and the longest lengths.
using Extents = std::span<const std::int64_t>;

std::int64_t buffer_bytes(const ir::Plan& plan, ir::Value value, Extents extents);

// Sets the offset, from `start` up, of each buffer of the space. Returns where the last one ends.
// `offsets` and `ends` have a place for each value.
std::int64_t assign_offsets(const ir::Plan& plan, ir::Buffer::Space space, Extents extents,
                            std::int64_t start, std::span<std::uintptr_t> offsets,
                            std::span<std::int64_t> ends);

}  // namespace heed::runtime
