// Schedules a launch. A warp runs until it exits, waits or spins; the blocks of a cooperative
// launch take turns, and those of any other run one after another, as they may on a card.
#include "tests/standin/machine/launch.h"

#include <algorithm>
#include <cstring>

#include "tests/standin/machine/fault.h"
#include "tests/standin/machine/warp.h"

namespace heed::standin {
namespace {

// So many turns of spinning, with nothing stored and no warp exiting, are taken for a deadlock.
constexpr int kIdleTurns = 20'000;
constexpr std::uint32_t kNoRank = ~0U;

[[noreturn]] void blame(const Warp& warp, std::uint32_t pc, Result code, const std::string& cause) {
  const Launch& launch = warp.grid->launch;
  fault(code, "kernel %s, %s, %s: %s", launch.kernel->name.c_str(),
        describe_thread(launch, warp.block->index, warp.index * kLanes + warp.lane).c_str(),
        describe_line(*launch.kernel, launch.kernel->code[pc]).c_str(), cause.c_str());
}

void fill_special(const Warp& warp, const Kernel::SpecialUse& use) {
  const Launch& launch = warp.grid->launch;
  std::uint32_t* values = warp.at<std::uint32_t>(use.operand);
  const auto fill = [&](auto value) {
    for (std::uint32_t lane = 0; lane < kLanes; ++lane) values[lane] = value(lane);
  };
  const auto all = [&](std::uint32_t value) { std::fill_n(values, kLanes, value); };
  const std::uint32_t first = warp.index * kLanes;
  switch (use.which) {
    case Special::Thread:
      if (launch.block[use.axis] == volume(launch.block)) {
        return fill([&](std::uint32_t lane) { return first + lane; });
      }
      return fill([&](auto lane) { return coordinates(first + lane, launch.block)[use.axis]; });
    case Special::BlockSize:
      return all(launch.block[use.axis]);
    case Special::Block:
      return all(coordinates(warp.block->index, launch.grid)[use.axis]);
    case Special::GridSize:
      return all(launch.grid[use.axis]);
    case Special::Lane:
      return fill([](auto lane) { return lane; });
    case Special::Warp:
      return all(warp.index);
    case Special::LanesBelow:
      return fill([](auto lane) { return (1U << lane) - 1; });
    case Special::LanesUpTo:
      return fill([](auto lane) { return (2U << lane) - 1; });
    case Special::LanesAbove:
      return fill([](auto lane) { return ~1U << lane; });
    case Special::LanesFrom:
      return fill([](auto lane) { return ~0U << lane; });
    case Special::Clock:
      return all(0);
    case Special::DynamicShared:
      return all(launch.dynamic_shared);
  }
}

// A warp has registers only while it runs, so warps that never wait all use the same ones.
void start(Warp& warp) {
  const Kernel& kernel = *warp.grid->launch.kernel;
  auto& spare = warp.grid->machine.spare_registers;
  if (!spare.empty()) {
    warp.registers = std::move(spare.back());
    spare.pop_back();
  }
  if (warp.registers.size() < kernel.register_rows) warp.registers.resize(kernel.register_rows);
  warp.rows[0] = warp.registers.data();
  warp.rows[1] = const_cast<Row*>(kernel.constants.data());
  warp.local.assign(std::size_t{kernel.local_bytes} * kLanes, 0xff);
  warp.paths.assign(1, {0, warp.live});
  for (const Kernel::SpecialUse& use : kernel.specials) fill_special(warp, use);
}

void finish(Warp& warp) {
  Block& block = *warp.block;
  warp.grid->machine.spare_registers.push_back(std::move(warp.registers));
  warp.grid->progressed = true;
  warp.ordering.sync_warp(++warp.grid->machine.now);
  block.live &= ~(1U << warp.index);
  block.runnable &= block.live;
  for (Barrier& barrier : block.barriers) {
    if (barrier.arrived != 0) release_if_complete(block, barrier);
  }
}

void park(Warp& warp, Path path) {
  for (Path& other : warp.paths) {
    if (other.pc != path.pc) continue;
    other.lanes |= path.lanes;
    other.state = path.state == Path::State::Spinning ? path.state : Path::State::Ready;
    return;
  }
  warp.paths.push_back(path);
}

void wake(Warp& warp, Path::State from) {
  for (Path& path : warp.paths) {
    if (path.state == from) path.state = Path::State::Ready;
  }
}

// The lanes that a collective instruction waits for.
Mask members(Warp& warp, const Instruction& instruction, Mask active) {
  if (instruction.flow == Flow::Barrier) return warp.live;
  const std::uint32_t* masks = warp.at<std::uint32_t>(instruction.members);
  if (instruction.members.constant && masks[0] == kAllLanes) return warp.live;
  Mask all = 0;
  for_each_bit(active, [&](int lane) {
    warp.lane = lane;
    if ((masks[lane] >> lane & 1) == 0) {
      fault(ERROR_ILLEGAL_INSTRUCTION, "the lane is not in its own mask 0x%x", masks[lane]);
    }
    all |= masks[lane];
  });
  return all & warp.live;
}

// Runs a path until it splits, stops, or comes to `limit`, the rank of the next one.
void advance(Warp& warp, Path& path, std::uint32_t limit) {
  const Instruction* code = warp.grid->launch.kernel->code.data();
  const Mask lanes = path.lanes;
  do {
    const Instruction& instruction = code[path.pc];
    Mask active = lanes;
    if (instruction.guarded) {
      const Mask holds = warp.where(instruction.guard);
      active &= instruction.guard_negated ? ~holds : holds;
      if (active == 0) {
        ++path.pc;
        continue;
      }
    }
    if (instruction.flow == Flow::Next) {
      instruction.run(warp, instruction, active);
      ++path.pc;
      continue;
    }
    if (active != lanes) park(warp, {path.pc + 1, lanes & ~active});
    if (instruction.flow == Flow::Branch) {
      if ((warp.polled & active) != 0 && code[instruction.target].rank <= instruction.rank) {
        warp.polled &= ~active;
        return park(warp, {instruction.target, active, Path::State::Spinning});
      }
      path.pc = instruction.target;
    } else if (instruction.flow == Flow::Exit) {
      warp.live &= ~active;
      return wake(warp, Path::State::Waiting);
    } else {
      if ((members(warp, instruction, active) & ~active) != 0) {
        return park(warp, {path.pc, active, Path::State::Waiting});
      }
      warp.lane = std::countr_zero(active);
      instruction.run(warp, instruction, active);
      ++path.pc;
    }
    if (active != lanes || instruction.flow == Flow::Barrier) return park(warp, {path.pc, active});
  } while (code[path.pc].rank < limit);
  park(warp, {path.pc, lanes});
}

[[noreturn]] void report_divergence(Warp& warp) {
  const Kernel& kernel = *warp.grid->launch.kernel;
  const Path& first = warp.paths.front();
  const Path& last = warp.paths.back();
  warp.lane = std::countr_zero(first.lanes);
  blame(warp, first.pc, ERROR_LAUNCH_FAILED,
        text("divergent barrier: lanes 0x%08x wait here, and lanes 0x%08x at %s", first.lanes,
             last.lanes, describe_line(kernel, kernel.code[last.pc]).c_str()));
}

void take_turn(Warp& warp) {
  if (warp.paths.empty()) start(warp);
  const Instruction* code = warp.grid->launch.kernel->code.data();
  wake(warp, Path::State::Spinning);
  while ((warp.block->runnable >> warp.index & 1) != 0) {
    if (warp.live == 0) return finish(warp);
    Path* next = nullptr;
    std::uint32_t limit = kNoRank;
    bool spinning = false;
    for (Path& path : warp.paths) {
      spinning |= path.state == Path::State::Spinning;
      if (path.state != Path::State::Ready) continue;
      Path* later = &path;
      if (next == nullptr || code[path.pc].rank < code[next->pc].rank) std::swap(next, later);
      if (later != nullptr) limit = std::min(limit, code[later->pc].rank);
    }
    if (next == nullptr) {
      if (!spinning) report_divergence(warp);
      warp.grid->spinner = &warp;
      return;
    }
    Path path = *next;
    *next = warp.paths.back();
    warp.paths.pop_back();
    try {
      advance(warp, path, limit);
    } catch (const Fault& cause) {
      blame(warp, path.pc, cause.code, cause.message);
    }
  }
}

void begin(Grid& grid, Block& block, std::uint64_t index) {
  const std::uint64_t threads = volume(grid.launch.block);
  block.index = index;
  block.warps.resize((threads + kLanes - 1) / kLanes);
  block.live = block.runnable = kAllLanes >> (kMaxWarps - block.warps.size());
  block.releases.clear();
  for (Barrier& barrier : block.barriers) {
    if (barrier.arrived != 0) barrier = {};
  }
  std::memset(block.shared->written, 0, block.shared->size);
  for (int i = 0; i < block.warps.size(); ++i) {
    Warp& warp = block.warps[i];
    warp.grid = &grid;
    warp.block = &block;
    warp.index = i;
    warp.first_thread = (index * kMaxWarps + i) * kLanes & Stamp::kThreadMask;
    const std::uint64_t lanes = std::min<std::uint64_t>(kLanes, threads - std::size_t{kLanes} * i);
    warp.live = kAllLanes >> (kLanes - lanes);
    warp.horizon = grid.start;
    for (const Span& span : grid.unfinished) warp.horizon = std::min(warp.horizon, span.first);
    warp.polled = 0;
    warp.copies.clear();
    warp.committed_groups = {};
    warp.ordering.reset(warp.first_thread);
  }
  block.start = ++grid.machine.now;
}

[[noreturn]] void report_spin(Warp& warp) {
  const Path& path = *std::ranges::find(warp.paths, Path::State::Spinning, &Path::state);
  warp.lane = std::countr_zero(path.lanes);
  blame(warp, path.pc, ERROR_LAUNCH_FAILED,
        warp.grid->launch.cooperative
            ? "deadlock: it spins, and no thread is left to store"
            : "deadlock: it spins, and only a cooperative launch may wait for a later block");
}

[[noreturn]] void report_deadlock(Block& block) {
  Warp& warp = block.warps[std::countr_zero(block.live)];
  std::string waits;
  for (int id = 0; id < block.barriers.size(); ++id) {
    const Barrier& barrier = block.barriers[id];
    if (barrier.arrived == 0) continue;
    waits += text("; barrier %d has %d of %d warps", id, std::popcount(barrier.arrived),
                  barrier.threads != 0 ? barrier.threads / kLanes : std::popcount(block.live));
  }
  warp.lane = std::countr_zero(warp.live);
  blame(warp, warp.paths.front().pc - 1, ERROR_LAUNCH_FAILED, "deadlock: every warp waits" + waits);
}

void run_together(Grid& grid, std::vector<Block>& blocks) {
  for (int idle = 0;;) {
    grid.progressed = false;
    grid.spinner = nullptr;
    bool done = true;
    for (Block& block : blocks) {
      for_each_bit(block.runnable, [&](int i) { take_turn(block.warps[i]); });
      if (block.live == 0) continue;
      if (block.runnable == 0) report_deadlock(block);
      done = false;
    }
    if (done) return;
    if (grid.progressed) idle = 0;
    if (grid.spinner != nullptr && ++idle > kIdleTurns) report_spin(*grid.spinner);
  }
}

std::unique_ptr<Region> lend_shared(Machine& machine, std::size_t size) {
  std::unique_ptr<Region> shared;
  if (!machine.spare_shared.empty()) {
    shared = std::move(machine.spare_shared.back());
    machine.spare_shared.pop_back();
  }
  if (!shared || shared->pages.size() * kPageSize < size) {
    shared = std::make_unique<Region>(Region::Kind::Shared, (size / kPageSize + 1) * kPageSize);
  }
  shared->base = kSharedWindow + kSharedStart;
  shared->size = size;
  return shared;
}

}  // namespace

std::vector<Span> run(Machine& machine, const Launch& launch, std::vector<Span> unfinished) {
  Grid grid{machine, launch, std::move(unfinished), ++machine.now};
  std::vector<Block> blocks(launch.cooperative ? volume(launch.grid) : 1);
  for (Block& block : blocks) {
    block.shared = lend_shared(machine, launch.kernel->static_shared + launch.dynamic_shared);
  }
  for (std::uint64_t index = 0; index < volume(launch.grid);) {
    for (Block& block : blocks) begin(grid, block, index++);
    run_together(grid, blocks);
  }
  for (Block& block : blocks) machine.spare_shared.push_back(std::move(block.shared));

  if (grid.waited && !grid.triggered_early) grid.unfinished.clear();
  if (!grid.unfinished.empty() && grid.unfinished.back().last + 1 == grid.start) {
    grid.unfinished.back().last = machine.now;
  } else {
    grid.unfinished.push_back({grid.start, machine.now});
  }
  return std::move(grid.unfinished);
}

}  // namespace heed::standin
