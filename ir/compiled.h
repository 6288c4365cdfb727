// What a back end hands to the runtime: a plan, and an entry point for each of its kernels.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/plan.h"

namespace heed::ir {

// The groups of a distinct index. Groups and points are both numbered position * batch size +
// example.
struct Groups {
  const std::int32_t* group_of = nullptr;  // By point.
  const std::int32_t* starts = nullptr;    // By group, and one more: positions in `members`.
  const std::int32_t* members = nullptr;
};

// All that a kernel knows of the run. No size or address is baked into code.
struct Frame {
  std::array<std::int64_t, kMaxIndices> extents{};    // The batch size, and the longest lengths.
  std::array<std::int64_t, kMaxIndices> positions{};  // Of the loops around the kernel.
  std::array<const std::int32_t*, kMaxIndices> lengths{};
  std::array<Groups, kMaxIndices> groups{};
  // By example, beam and step: the beam whose rows hold this one's values of that step.
  const std::int32_t* ancestors = nullptr;
  // By value: a buffer's address or, for scratch, its offset.
  const std::uintptr_t* buffers = nullptr;
  // By value, for the caller's arrays that have rows: the bytes between rows, by index.
  const std::int64_t* const* strides = nullptr;
  // The coordinates of each point of the kernel's grid that is not padding.
  const std::int32_t* points = nullptr;
  std::int64_t point_count = 0;
  std::int64_t points_per_task = 0;
  std::int64_t parts = 1;  // That each of the grid's columns is cut into.
  std::uint64_t key = 0;
  std::int64_t first_example = 0;  // For random draws, where a batch is part of a larger one.
  // Set to (value + 1) << 32 | id by a Gather or Scatter whose id is outside its table.
  std::int64_t* fault = nullptr;
};

// Kernels never see padding: the runtime lists the real points of `rows`, and cuts the list into
// blocks. There are `columns` tasks for each block.
struct Grid {
  Rows rows;
  bool by_example = false;  // Listed with the batch outermost, not in memory order.
  std::int64_t block = 0;   // The most points in a block; 0 for a single block.
  std::int64_t unit = 1;    // All blocks but the last are a multiple of this.
  // With this many points for each, threads split the points and not the columns. They then keep
  // the same rows from kernel to kernel, and little passes between their caches.
  std::int64_t enough = 1;
  std::int64_t columns = 1;
  // With a single block: the most tasks that a column may become, so that no thread is idle.
  std::int64_t most_parts = 1;

  std::vector<IndexId> order() const {
    std::vector<IndexId> indices = rows.list();
    if (by_example) std::ranges::sort(indices);
    return indices;
  }
};

// The runtime itself runs the kernel of an op::Distinct, whose entry does nothing.
struct Entry {
  void (*run)(const Frame*, std::int64_t task, std::byte* scratch) = nullptr;
  Grid grid;
};

// Code that has been loaded onto a device other than the processor.
struct DeviceCode {
  virtual ~DeviceCode() = default;
};

struct Compiled {
  Plan plan;
  std::vector<Entry> entries;
  std::int64_t work_bytes = 0;  // The back end's own share of scratch, which comes first.
  std::shared_ptr<void> code;
  std::shared_ptr<const DeviceCode> device;  // In place of the three above.
};

}  // namespace heed::ir
