// What a back end hands to the runtime: a plan, and an entry point for each of its kernels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/operands.h"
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
  const Operand* operands = nullptr;  // Of the kernel that is running.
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

using KernelFunction = void (*)(const Frame*, std::int64_t task, std::byte* scratch);

// Code that has been loaded onto a device other than the processor.
struct DeviceCode {
  virtual ~DeviceCode() = default;
};

struct Compiled {
  Plan plan;
  std::vector<KernelFunction> entries;  // By kernel; those with equal code have the same one.
  std::int64_t work_bytes = 0;          // The back end's own share of scratch, which comes first.
  std::shared_ptr<void> code;
  std::shared_ptr<const DeviceCode> device;  // In place of the three above.
};

}  // namespace heed::ir
