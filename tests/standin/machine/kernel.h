// A kernel decoded for execution: each instruction is a function that runs it on a whole warp.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace heed::standin {

inline constexpr int kLanes = 32;
using Mask = std::uint32_t;  // A bit for each lane.
inline constexpr Mask kAllLanes = ~Mask{0};

// A value for each lane. Predicates are all ones or all zeros, and 64-bit values take two rows.
struct alignas(64) Row {
  std::uint32_t lanes[kLanes];
};

struct Operand {
  std::uint32_t row : 30 = 0;
  std::uint32_t constant : 1 = 0;  // The row is among the kernel's constants, not its registers.
  std::uint32_t wide : 1 = 0;
};

enum class Space : std::uint8_t { Generic, Global, Shared, Local, Param, Const };

// The order of a memory access or a fence. Volatile is relaxed.
enum class Order : std::uint8_t { Weak, Relaxed, Acquire, Release, AcquireRelease };

enum class Flow : std::uint8_t {
  Next,
  Branch,
  Exit,
  Collective,  // Waits for the lanes that `members` names, then runs on them together.
  Barrier,     // Waits for all of the warp, then for other warps.
};

struct Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&, Mask);

struct Instruction {
  Handler run = nullptr;
  Flow flow = Flow::Next;
  bool guarded = false;
  bool guard_negated = false;
  std::uint8_t operand_count = 0;
  Operand guard;
  Operand members;
  std::uint32_t target = 0;
  // Lanes that have diverged run in this order, which lets them meet again soon.
  std::uint32_t rank = 0;

  Space space = Space::Generic;
  Order order = Order::Weak;
  bool narrow = false;     // The scope is the block.
  bool is_signed = false;  // Loads extend the sign.
  std::uint8_t size = 0;   // Of an element, in bytes.
  std::uint8_t count = 0;  // Of elements.
  std::uint16_t mode = 0;  // Means what the handler says.
  std::int64_t offsets[2] = {};

  Operand operands[14];
};

// The registers that differ from thread to thread, or from launch to launch.
enum class Special : std::uint8_t {
  Thread,
  BlockSize,
  Block,
  GridSize,
  Lane,
  Warp,
  LanesBelow,
  LanesUpTo,
  LanesAbove,
  LanesFrom,
  DynamicShared,
  Clock,  // It stands still.
};

using Extent = std::array<std::uint32_t, 3>;

// In 64 bits, because a launch's sizes are checked with it.
inline std::uint64_t volume(const Extent& extent) {
  return std::uint64_t{extent[0]} * extent[1] * extent[2];
}

// Shared memory starts here, as on a card, so a null pointer into it faults.
inline constexpr std::uint32_t kSharedStart = 1024;

struct Kernel {
  struct Parameter {
    std::uint32_t offset;
    std::uint32_t size;
  };
  struct SpecialUse {
    Special which;
    int axis;
    Operand operand;
  };
  struct Line {
    int number;
    std::string_view text;
  };

  std::string name;
  std::vector<Parameter> parameters;
  std::uint32_t parameter_bytes = 0;
  std::uint32_t static_shared = 0;
  std::uint32_t local_bytes = 0;
  std::uint64_t max_threads = 1024;
  Extent required_threads = {};  // Zeros if any will do.

  std::vector<Instruction> code;
  std::vector<Line> lines;  // One for each instruction.
  std::vector<Row> constants;
  std::vector<SpecialUse> specials;
  std::uint32_t register_rows = 0;
};

}  // namespace heed::standin
