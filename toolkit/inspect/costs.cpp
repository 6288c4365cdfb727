// Counts with the code that the runtime itself uses to lay out memory and to profile.
#include "toolkit/inspect/costs.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "backend/backend.h"
#include "driver/parameters.h"
#include "ir/placement.h"
#include "runtime/memory.h"
#include "runtime/random.h"

namespace heed::toolkit {
namespace {

using namespace ir;
using Space = Buffer::Space;

LineCost& cost_at(Costs& costs, Location where) { return costs.lines[{where.file, where.line}]; }

double resident_bytes() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void fill_ids(runtime::Executable& program, const Graph& graph, const runtime::BatchShape& shape,
              const frontend::Interface& interface) {
  runtime::Random random("explain", {0});
  for (const frontend::Input& input : interface.inputs) {
    const auto node = std::ranges::find(graph.nodes, Op(op::Input{input.name}), &Node::op);
    if (input.vocabulary.empty() || node == graph.nodes.end()) continue;
    const runtime::View view = program.view(program.port(Port::input(input.name)));
    const std::vector<IndexId> order = runtime::array_order(node->type.rows);
    runtime::for_each_point(graph, shape, node->type.rows, runtime::Point(graph.indices.size()),
                            [&](const runtime::Point& at) {
                              std::byte* row = view.data;
                              for (std::size_t i = 0; i < order.size(); ++i)
                                row += at[order[i]] * view.strides[i];
                              *reinterpret_cast<std::int32_t*>(row) = static_cast<std::int32_t>(
                                  random.below(interface.axes.at(input.vocabulary)));
                            });
  }
}

}  // namespace

runtime::BatchShape Workload::shape(const Graph& graph) const {
  for (const auto& [name, size] : lengths) {
    if (std::ranges::count(graph.lengths, name) == 0)
      throw UserError(fmt::format("there is no length `{}`; the model has {}", name,
                                  fmt::join(graph.lengths, ", ")));
  }
  runtime::BatchShape shape{batch};
  for (const std::string& name : graph.lengths) {
    const bool is_beam = graph.stepped && &name == &graph.lengths.back();
    shape.lengths.emplace_back(batch, lengths.contains(name) ? lengths.at(name)
                                      : is_beam              ? beam
                                                             : length);
  }
  return shape;
}

double Costs::planned_bytes() const {
  double total = 0;
  for (const auto& part : memory) total += part.second;
  return total;
}

Costs planned_costs(const Plan& plan, const frontend::Interface& interface,
                    const Workload& workload) {
  const Graph& graph = plan.graph;
  Costs costs{.shape = workload.shape(graph), .tokens = static_cast<double>(workload.batch)};
  for (const frontend::Input& input : interface.inputs) {
    if (input.name == interface.target && !input.lengths.empty())
      costs.tokens *= static_cast<double>(costs.shape.longest(input.lengths[0]));
  }
  for (const Kernel& kernel : plan.kernels) {
    const double operations = runtime::kernel_work(plan, kernel, costs.shape).operations;
    costs.operations += operations;
    cost_at(costs, runtime::kernel_location(plan, kernel)).operations += operations;
  }

  std::vector<std::int64_t> extents{workload.batch};
  for (IndexId id = 1; id < graph.indices.size(); ++id)
    extents.push_back(costs.shape.longest(graph.indices[id].length));
  double parameters = 0;
  double results = 0;
  for (const auto& [value, buffer] : plan.buffers) {
    const auto bytes = static_cast<double>(buffer_bytes(plan, value, extents));
    if (buffer.space == Space::External) (graph[value].is_given() ? parameters : results) += bytes;
    if (buffer.space == Space::Arena) cost_at(costs, graph[value].where).bytes += bytes;
  }
  std::vector<std::uintptr_t> offsets(graph.size());
  std::vector<std::int64_t> ends(graph.size());
  const auto size_of = [&](Space space) {
    return static_cast<double>(assign_offsets(plan, space, extents, 0, offsets, ends));
  };
  costs.memory = {{"parameters", parameters},
                  {"gradients and totals", results},
                  {"packed weights", size_of(Space::Prepared)},
                  {"arena", size_of(Space::Arena)}};
  return costs;
}

void measure(const Plan& plan, const frontend::Interface& interface, driver::Engine& engine,
             Costs& costs) {
  const Graph& graph = plan.graph;
  const auto compiled =
      backend::compile(plan, driver::find_target(engine.options()), engine.options().cache);
  const double before = resident_bytes();
  runtime::Program timed(compiled);
  runtime::Profile& profile = *(timed.profile = runtime::make_profile(plan));
  const auto weights =
      std::make_shared<runtime::WeightStore>(driver::initial_values(interface.parameters, 1));
  runtime::Executable program(timed, engine.pool(), weights);
  std::vector<runtime::Memory> results;
  for (const Output& output : graph.outputs) {
    const Buffer& buffer = plan.buffers.at(output.value);
    if (buffer.space == Space::External)
      program.bind(program.port(output.port), {results.emplace_back(buffer.row_bytes).data()});
  }
  const auto run = [&] {
    // As after a step of training, the weights are packed again.
    weights->replace(runtime::Tensors(weights->parameters()));
    program.resize(costs.shape);
    fill_ids(program, graph, costs.shape, interface);
    program.run();
    for (std::int64_t t = 0;
         graph.stepped && t < costs.shape.longest(graph.indices[*graph.stepped].length); ++t)
      program.step(t);
  };
  // The first run pays for the pages, so the second is timed.
  run();
  costs.resident_bytes = resident_bytes() - before;
  profile = *runtime::make_profile(plan);
  run();
  for (std::size_t i = 0; i < plan.kernels.size(); ++i) {
    costs.seconds += profile[i].seconds;
    cost_at(costs, runtime::kernel_location(plan, plan.kernels[i])).seconds += profile[i].seconds;
  }
}

}  // namespace heed::toolkit
