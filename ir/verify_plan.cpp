// Checks each kernel's loop nests, reads and loops, and each buffer's rows, against the graph.
#include "ir/verify_plan.h"

#include <algorithm>
#include <set>

#include "ir/error.h"
#include "ir/interval_map.h"
#include "ir/placement.h"

namespace heed::ir {
namespace {

bool lists(const std::vector<Value>& values, Value value) {
  return std::ranges::count(values, value) != 0;
}

void verify_nests(const Graph& graph, const Kernel& kernel) {
  std::multiset<std::pair<Value, int>> computed;
  std::multiset<std::pair<Value, int>> stored;
  for (const LoopNest& nest : kernel.nests) {
    for (const auto& [value, part] : nest.items) computed.emplace(value, part);
  }
  for (Value value = kernel.region.begin; value < kernel.region.end; ++value) {
    const Node& node = graph[value];
    const bool joins = node.is<op::Concat>();
    for (int part = 0; node.stored && part < (joins ? node.operands.size() : 1); ++part)
      stored.emplace(value, joins ? part : -1);
  }
  require(computed == stored, "a kernel must compute each of its stored values once");
}

void verify_accesses(const Plan& plan, const Kernel& kernel) {
  const Graph& graph = plan.graph;
  for (Value value = kernel.region.begin; value < kernel.region.end; ++value) {
    require(plan.buffers.contains(value) == lists(kernel.writes, value),
            "a kernel must write the buffers of its values");
    for (const Value x : graph[value].operands) {
      require(kernel.region.contains(x) || graph[x].is<op::Constant>() || lists(kernel.reads, x),
              "a kernel uses a value that it does not read");
    }
  }
  for (const Value value : kernel.writes)
    require(kernel.region.contains(value), "a kernel writes another's value");
  for (const Value value : kernel.reads) {
    require(plan.buffers.contains(value), "a kernel reads a value that has no buffer");
    const Buffer& buffer = plan.buffers.at(value);
    require(buffer.space != Buffer::Space::Scratch, "a kernel reads another's scratch");
    require(kernel.bound.covers(graph[value].type.rows - (buffer.rows - buffer.ring)),
            "a buffer drops steps that are read outside their loop");
  }
}

void verify_schedule(const Plan& plan, const Kernel& kernel) {
  using enum Schedule::Kind;
  constexpr std::int64_t kMost = 1024;  // A larger panel or block could overflow a buffer's size.
  const Schedule& schedule = kernel.schedule;
  const Node& first = plan.graph[kernel.first()];
  const bool has_rows = !kernel.region.rows.empty();
  const ir::Rows listed = schedule.kind == OuterProduct && first.is<op::Dot>()
                              ? first.as<op::Dot>()->over
                              : kernel.region.rows;
  require(schedule.multiplies() == plan.graph.is_product(first) &&
              (schedule.kind == Pack) == first.is<op::Pack>() &&
              (schedule.kind == Distinct) == first.is<op::Distinct>() &&
              (schedule.kind != Scatter || first.is<op::Scatter>()) &&
              (!schedule.multiplies() || (schedule.kind != OuterProduct) == has_rows) &&
              (schedule.kind != Features || !has_rows) && schedule.grid.rows == listed &&
              schedule.panel <= kMost && (schedule.kind != Product || kernel.nests.size() == 1) &&
              (schedule.multiplies() || !schedule.library) &&
              (schedule.grid.block == 0 || schedule.grid.block % schedule.grid.unit == 0 ||
               schedule.kind == Rows),
          "a kernel's schedule does not suit what it computes");
  for (const Value value : kernel.writes) {
    const std::int64_t points = plan.buffers.at(value).points;
    require(points == 1 || (points == schedule.grid.block && points <= kMost &&
                            (schedule.kind == ProductRows || schedule.kind == RowGroups)),
            "scratch holds one point, or a block of them");
  }
}

// Runs the plan in the abstract, on a batch of one position and with each loop taken twice, and
// tracks which buffers still hold their values.
class Rehearsal {
 public:
  explicit Rehearsal(const Plan& plan)
      : plan_(plan),
        offsets_(plan.graph.size()),
        ends_(plan.graph.size()),
        intact_(plan.graph.size()) {
    using enum Buffer::Space;
    const std::vector<std::int64_t> extents(plan.graph.indices.size(), 1);
    std::int64_t top = 0;
    for (const Buffer::Space space : {Prepared, Arena, Scratch})
      top = assign_offsets(plan, space, extents, top, offsets_, ends_);
    for (const Value value : plan.placement) {
      if (plan.graph[value].is_given()) write(value);
    }
  }

  void run() {
    for (const auto* steps : {&plan_.prepare, &plan_.run}) walk(*steps, false);
    for (const Output& output : plan_.graph.outputs)
      require(intact_[output.value], "an output is lost");
  }

 private:
  void write(Value value) {
    if (plan_.buffers.at(value).space != Buffer::Space::External) {
      const auto begin = static_cast<std::int64_t>(offsets_[value]);
      for (const Value overwritten : memory_.assign(begin, ends_[value], value))
        intact_[overwritten] = false;
    }
    intact_[value] = true;
  }

  // On a loop's first pass, its carries read what is not yet written, and discard it.
  void walk(const std::vector<Step>& steps, bool first_pass) {
    for (const Step& step : steps) {
      if (!step.body.empty()) {
        walk(step.body, true);
        if (!first_pass) walk(step.body, false);
        continue;
      }
      const Kernel& kernel = plan_.kernels[step.kernel];
      for (const Value written : kernel.writes) write(written);
      for (const Value read : kernel.reads)
        require(first_pass || intact_[read],
                "a kernel reads a buffer that is unwritten or overwritten");
    }
  }

  const Plan& plan_;
  std::vector<std::uintptr_t> offsets_;
  std::vector<std::int64_t> ends_;
  std::vector<bool> intact_;
  IntervalMap memory_;  // From each byte to the value that was last written there.
};

void verify_loops(const Plan& plan, const std::vector<Region>& scans,
                  const std::vector<Step>& steps,
                  const std::vector<std::pair<Rows, bool>>& around) {
  for (const Step& step : steps) {
    std::vector<std::pair<Rows, bool>> loops;
    if (!step.body.empty()) {
      loops = around;
      loops.emplace_back(Rows{step.index}, step.reverse);
      verify_loops(plan, scans, step.body, loops);
      continue;
    }
    for (const Region& scan : scans) {
      if (scan.contains(plan.kernels[step.kernel].region.begin))
        loops.emplace_back(scan.rows, scan.kind == Region::Kind::ReverseScan);
    }
    require(loops == around, "a kernel's loops are not the scans around it");
  }
}

}  // namespace

void verify_against_graph(const Plan& plan) {
  std::set<Value> starts;
  std::set<std::string> names;
  for (const Kernel& kernel : plan.kernels) {
    require(starts.insert(kernel.region.begin).second && names.insert(kernel.name).second,
            "a kernel appears twice");
    require(!kernel.name.starts_with("llvm."), "LLVM keeps that name for itself");
    verify_nests(plan.graph, kernel);
    verify_accesses(plan, kernel);
    verify_schedule(plan, kernel);
  }
  for (const Region& region : plan.graph.regions)
    require(region.is_scan() || starts.contains(region.begin), "a kernel of the graph never runs");
  for (const auto& [value, buffer] : plan.buffers) {
    require(plan.graph[value].type.rows.covers(buffer.rows) && buffer.rows.covers(buffer.ring),
            "a buffer has rows that its value lacks");
  }
  verify_loops(plan, plan.graph.scans(), plan.run, {});
}

void verify(const Plan& plan) { Rehearsal(plan).run(); }

void require_for_gpu(const Plan& plan) {
  const auto is_for_processor = [](const Node& node) {
    return node.stored && (node.is<op::Pack, op::Distinct>() || byte_size(node.type.element) == 1);
  };
  // Only a processor's schedules cut their points into blocks.
  const auto has_blocks = [](const Kernel& kernel) { return kernel.schedule.grid.block != 0; };
  if (std::ranges::any_of(plan.graph.nodes, is_for_processor) ||
      std::ranges::any_of(plan.kernels, has_blocks))
    throw UserError("this program was optimised for a processor; optimise it with --device cuda");
}

}  // namespace heed::ir
