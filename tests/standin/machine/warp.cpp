// Moves values and masks in and out of a warp's registers, and joins warps at barriers.
#include "tests/standin/machine/warp.h"

#include <cstring>

#include "tests/standin/machine/fault.h"

namespace heed::standin {
namespace {

// A table, because loops over it vectorise on any processor, and loops of shifts do not.
constexpr auto kLaneBits = [] {
  std::array<Mask, kLanes> bits = {};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = 1U << lane;
  return bits;
}();

template <class T>
void blend(T* __restrict to, const T* __restrict from, Mask lanes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const T chosen = -static_cast<T>((lanes & kLaneBits[lane]) != 0);
    to[lane] = (from[lane] & chosen) | (to[lane] & ~chosen);
  }
}

}  // namespace

Mask Warp::where(Operand predicate) const {
  const std::uint32_t* values = at<std::uint32_t>(predicate);
  Mask mask = 0;
  for (int i = 0; i < kLanes; ++i) mask |= values[i] & kLaneBits[i];
  return mask;
}

void Warp::commit(Operand operand, const void* values, Mask lanes) const {
  if (operand.wide) {
    blend(at<std::uint64_t>(operand), static_cast<const std::uint64_t*>(values), lanes);
  } else {
    blend(at<std::uint32_t>(operand), static_cast<const std::uint32_t*>(values), lanes);
  }
}

Extent coordinates(std::uint64_t index, const Extent& extent) {
  return {static_cast<std::uint32_t>(index % extent[0]),
          static_cast<std::uint32_t>(index / extent[0] % extent[1]),
          static_cast<std::uint32_t>(index / extent[0] / extent[1])};
}

std::string describe_thread(const Launch& launch, std::uint64_t block, std::uint32_t thread) {
  const Extent b = coordinates(block, launch.grid);
  const Extent t = coordinates(thread, launch.block);
  return text("block (%u,%u,%u), thread (%u,%u,%u)", b[0], b[1], b[2], t[0], t[1], t[2]);
}

std::string describe_line(const Kernel& kernel, const Instruction& instruction) {
  const Kernel::Line& line = kernel.lines[&instruction - kernel.code.data()];
  std::string words;
  for (const char c : line.text) {
    if (c > ' ') {
      words += c;
    } else if (!words.ends_with(' ')) {
      words += ' ';
    }
  }
  return text("line %d `%s`", line.number, words.c_str());
}

void arrive_at_barrier(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto uniform = [&](Operand operand) {
    const std::uint32_t* values = warp.at<std::uint32_t>(operand);
    const std::uint32_t first = values[std::countr_zero(lanes)];
    for_each_bit(operand.constant ? 0 : lanes, [&](int lane) {
      if (values[lane] != first) fault(ERROR_LAUNCH_FAILED, "divergent barrier: operands differ");
    });
    return first;
  };
  Block& block = *warp.block;
  const std::uint32_t id = uniform(instruction.operands[0]);
  if (id >= block.barriers.size()) fault(ERROR_ILLEGAL_INSTRUCTION, "there is no barrier %u", id);
  const bool counted = instruction.operand_count == 2;
  const std::uint32_t threads = counted ? uniform(instruction.operands[1]) : 0;
  if (counted && (threads == 0 || threads % kLanes != 0 || threads > block.warps.size() * kLanes)) {
    fault(ERROR_ILLEGAL_INSTRUCTION, "a barrier for %u threads is not for whole warps of the block",
          threads);
  }
  Barrier& barrier = block.barriers[id];
  if (barrier.arrived != 0 && barrier.threads != threads) {
    fault(ERROR_LAUNCH_FAILED, "divergent barrier: barrier %u is for both %u and %u threads", id,
          barrier.threads, threads);
  }
  const Mask self = 1U << warp.index;
  if ((barrier.arrived & self) != 0) {
    fault(ERROR_LAUNCH_FAILED, "divergent barrier: the warp has already arrived at barrier %u", id);
  }
  warp.ordering.sync_warp(++warp.grid->machine.now);
  barrier.ordering.learn(warp.ordering);
  barrier.threads = threads;
  barrier.arrived |= self;
  if (instruction.mode == 0) {
    barrier.waiting |= self;
    block.runnable &= ~self;
  }
  release_if_complete(block, barrier);
}

void release_if_complete(Block& block, Barrier& barrier) {
  if (barrier.threads != 0) {
    if (std::popcount(barrier.arrived) * kLanes < barrier.threads) return;
  } else {
    if ((block.live & ~barrier.arrived) != 0) return;
    // To exit is to arrive at every later barrier of the whole block.
    for (const Warp& warp : block.warps) {
      if (warp.live == 0) barrier.ordering.learn(warp.ordering);
    }
  }
  for_each_bit(barrier.waiting, [&](int i) { block.warps[i].ordering.adopt(barrier.ordering); });
  block.runnable |= barrier.waiting;
  barrier = {};
}

}  // namespace heed::standin
