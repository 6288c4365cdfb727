// Runs a kernel on the simulated device.
#pragma once

#include <memory>
#include <vector>

#include "tests/standin/machine/graph_races.h"
#include "tests/standin/machine/kernel.h"
#include "tests/standin/machine/memory.h"

namespace heed::standin {

// What outlives a launch.
struct Machine {
  Memory memory;
  Time now = 1;
  // The instruction that ran at each recent time, so that a race can name both of its lines.
  std::vector<const Instruction*> history = std::vector<const Instruction*>(1 << 18);
  GraphRaces* graph = nullptr;  // While a graph runs.

  // Kept for the next warp or block, which then finds them in the processor's cache.
  std::vector<std::vector<Row>> spare_registers;
  std::vector<std::unique_ptr<Region>> spare_shared;
};

struct Launch {
  const Kernel* kernel = nullptr;
  Extent grid = {};
  Extent block = {};
  std::uint32_t dynamic_shared = 0;
  bool cooperative = false;
  std::vector<std::uint8_t> parameters;
};

// The times between which a kernel ran.
struct Span {
  Time first;
  Time last;
};

// `unfinished` are the kernels that, on a card, could still be running until this one executes
// griddepcontrol.wait. Returns the same for a programmatic dependent of this one.
std::vector<Span> run(Machine& machine, const Launch& launch, std::vector<Span> unfinished);

}  // namespace heed::standin
