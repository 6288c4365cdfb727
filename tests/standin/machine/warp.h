// The state of a running launch, of its blocks and of their warps, as instructions see it.
#pragma once

#include <bit>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "tests/standin/machine/launch.h"
#include "tests/standin/machine/ordering.h"

namespace heed::standin {

// How a row stores a lane's T: narrow integers take 32 bits.
template <class T>
using Stored = std::conditional_t<(sizeof(T) < 4), std::uint32_t, T>;

// What releases have published, by address.
using Releases = std::map<Address, SharedClock>;

struct Grid {
  Machine& machine;
  const Launch& launch;
  std::vector<Span> unfinished;
  Time start;
  Releases releases;
  bool progressed = false;       // Something happened that a spinning thread may be waiting for.
  Warp* spinner = nullptr;       // One that has given up its turn to spin.
  bool waited = false;           // Some warp has executed griddepcontrol.wait.
  bool triggered_early = false;  // Dependents were let go before that.
};

struct Block;

// Lanes of a warp that are at the same instruction.
struct Path {
  enum class State : std::uint8_t { Ready, Spinning, Waiting };
  std::uint32_t pc;
  Mask lanes;
  State state = State::Ready;
};

// A cp.async that has not been waited for.
struct PendingCopy {
  std::uint32_t offset;
  std::uint32_t group;
  std::uint8_t size;
  std::uint8_t lane;
};

struct Warp {
  // Registers, then constants, so that an operand finds its row without a branch.
  Row* rows[2] = {};
  Grid* grid = nullptr;
  Block* block = nullptr;
  int index = 0;
  std::uint32_t first_thread = 0;  // As stamps number it.
  Mask live = 0;
  int lane = 0;      // The one to blame for a fault.
  Mask polled = 0;   // Lanes that have made a strong read, so their loop may be a wait.
  Time horizon = 0;  // All that happened before this has finished.
  std::vector<Path> paths;
  std::vector<Row> registers;
  std::vector<std::uint8_t> local;
  std::vector<PendingCopy> copies;
  std::array<std::uint32_t, kLanes> committed_groups = {};
  Ordering ordering;

  template <class T>
  Stored<T>* at(Operand operand) const {
    return reinterpret_cast<Stored<T>*>(rows[operand.constant] + operand.row);
  }
  std::uint64_t get(Operand operand, int of_lane) const {
    return operand.wide ? at<std::uint64_t>(operand)[of_lane] : at<std::uint32_t>(operand)[of_lane];
  }
  void set(Operand operand, int of_lane, std::uint64_t value) const {
    if (operand.wide) {
      at<std::uint64_t>(operand)[of_lane] = value;
    } else {
      at<std::uint32_t>(operand)[of_lane] = value;
    }
  }
  // The lanes in which a predicate holds.
  Mask where(Operand predicate) const;
  // Writes the given lanes of a register from a whole row of 32-bit or 64-bit values.
  void commit(Operand operand, const void* values, Mask lanes) const;
};

struct Barrier {
  Mask arrived = 0;           // A bit for each warp.
  Mask waiting = 0;           // Those that did more than arrive.
  std::uint32_t threads = 0;  // Zero for all that live.
  Ordering ordering;
};

struct Block {
  std::uint64_t index = 0;
  Time start = 0;
  std::vector<Warp> warps;
  Mask live = 0;      // A bit for each warp.
  Mask runnable = 0;  // Those that are not at a barrier.
  std::unique_ptr<Region> shared;
  std::array<Barrier, 16> barriers;
  Releases releases;  // Of any scope, by this block.
};

// Calls `visit` with the number of each bit that is set.
template <class Visit>
void for_each_bit(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

// The coordinates of a block in its grid, or of a thread in its block.
Extent coordinates(std::uint64_t index, const Extent& extent);
std::string describe_thread(const Launch& launch, std::uint64_t block, std::uint32_t thread);
std::string describe_line(const Kernel& kernel, const Instruction& instruction);

// The handler of bar.sync, or of bar.arrive if `mode` is set. Its operands are the barrier and,
// if there are two, the number of threads.
void arrive_at_barrier(Warp& warp, const Instruction& instruction, Mask lanes);
// Lets a barrier's warps go on, if all that it waits for have arrived or exited.
void release_if_complete(Block& block, Barrier& barrier);

}  // namespace heed::standin
