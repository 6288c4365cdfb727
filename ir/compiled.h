// What a back end hands to the runtime: a plan, and an entry point for each of its kernels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/plan.h"

namespace heed::ir {

// All that a kernel knows of the run. No size or address is baked into code.
struct Frame {
  std::array<std::int64_t, kMaxIndices> extents{};    // The batch size, and the longest lengths.
  std::array<std::int64_t, kMaxIndices> positions{};  // Of the loops around the kernel.
  std::array<const std::int32_t*, kMaxIndices> lengths{};
  // By value: a buffer's address or, for scratch, its offset.
  const std::uintptr_t* buffers = nullptr;
  std::uint64_t key = 0;
  // Set to (value + 1) << 32 | id by a Gather or Scatter whose id is outside its table.
  std::int64_t* fault = nullptr;
};

// A kernel has extent(outer) * ceil(extent(blocked) / block) * columns tasks.
struct Grid {
  Rows outer;
  Rows blocked;
  std::int64_t block = 1;
  std::int64_t columns = 1;
};

struct Entry {
  void (*run)(const Frame*, std::int64_t task, std::byte* scratch) = nullptr;
  Grid grid;
};

struct Compiled {
  Plan plan;
  std::vector<Entry> entries;
  std::int64_t work_bytes = 0;  // The back end's own share of scratch, which comes first.
  std::shared_ptr<void> code;
};

}  // namespace heed::ir
