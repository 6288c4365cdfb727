// What the GPU back end hands to the runtime: PTX, and how to launch each of its entries.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/plan.h"

namespace heed::ir::gpu {

// What changes between replays of one recording, and so cannot be an argument.
struct Control {
  std::uint64_t key = 0;
  std::int64_t first_example = 0;
  std::int64_t position = 0;  // Of the stepped index.
};

// Dense arrays without rows, and the runtime's own buffers, start at a multiple of this.
inline constexpr std::int64_t kAlignment = 16;
// Each team's barrier has a cache line to itself.
inline constexpr std::int64_t kBarrierBytes = 128;

// Eight bytes that a launch is given.
struct Argument {
  enum class Kind : std::uint8_t {
    Field,         // Of ir::Frame, at the byte `which`.
    Buffer,        // The address of the value `which` or, for scratch, its offset.
    Number,        // The value `which` itself, for reporting a fault.
    Site,          // Of the op::Random `which`.
    Stride,        // Of the caller's array `which`, along `index`.
    Control,       // The address of a Control.
    Zeros,         // The address of kAlignment zeros.
    Scratch,       // The address of all blocks' scratch; 0 if each has it in shared memory.
    BlockScratch,  // The bytes of scratch for a block,
    GroupScratch,  // and for one group of the kernel `which`.
    Barriers,      // The address of a counter for each team, zeroed once.
    Clocks,        // The address of a count of cycles for each kernel; 0 unless profiling.
  };
  Kind kind = Kind::Field;
  std::int64_t which = 0;
  IndexId index = 0;

  auto operator<=>(const Argument&) const = default;
};

struct Launch {
  // One of the plan's kernels, and how many groups of a block's threads run it side by side.
  struct Part {
    int kernel = 0;
    int groups = 1;
  };

  std::string entry;
  int module = 0;
  std::vector<Part> parts;
  std::vector<Argument> arguments;
  int threads = 0;
  std::int64_t shared_bytes = 0;  // Scratch follows these.
  // There are `columns` blocks for each `points` of `rows`, padding included.
  Rows rows;
  std::int64_t points = 1;
  std::int64_t columns = 1;
  // A whole scan runs on teams of this many blocks, each team with examples of its own.
  int team = 0;
  // Threads count in 32 bits through these rows, with so many items for each point.
  std::map<Rows, std::int64_t> counts;
};

// A product that a vendor's library may compute instead, over all rows, once `clear` has written
// zeros to the padding of its operands.
struct LibraryProduct {
  Value left = 0;
  Value right = 0;
  Value result = 0;
  bool right_is_transposed = false;  // It is [column][depth].
  Launch clear;
};

struct Program {
  std::vector<std::string> modules;
  std::map<int, Launch> kernels;  // By kernel, for those that no launch in `scans` runs.
  std::map<const Step*, Launch> scans;
  std::map<int, LibraryProduct> library;  // By kernel.
};

}  // namespace heed::ir::gpu
