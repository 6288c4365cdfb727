// The arithmetic and memory that a plan needs for one batch, and what a real run of it takes.
#pragma once

#include <map>

#include "driver/engine.h"
#include "toolkit/inspect/stages.h"

namespace heed::toolkit {

struct Workload {
  std::int64_t batch = 64;
  std::int64_t beam = 1;
  std::int64_t length = 20;  // Of those that `lengths` leaves out.
  std::map<std::string, std::int64_t> lengths;

  // Throws UserError for a length that the graph lacks.
  runtime::BatchShape shape(const ir::Graph& graph) const;
};

struct LineCost {
  double operations = 0;
  double bytes = 0;  // Of its buffers in the arena, as if none shared a place.
  double seconds = 0;
};

struct Costs {
  runtime::BatchShape shape;
  double operations = 0;
  double tokens = 0;  // Of the target; without one, the examples.
  std::vector<std::pair<std::string, double>> memory;
  std::map<std::pair<int, int>, LineCost> lines;  // By file and line.
  // Set by `measure`.
  double seconds = 0;
  double resident_bytes = 0;

  double planned_bytes() const;
};

Costs planned_costs(const ir::Plan& plan, const frontend::Interface& interface,
                    const Workload& workload);

// Runs the plan on random ids. Memory is the growth of this process, as the system counts it.
void measure(const ir::Plan& plan, const frontend::Interface& interface, driver::Engine& engine,
             Costs& costs);

}  // namespace heed::toolkit
