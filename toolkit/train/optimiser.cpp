// Builds the optimiser's graphs. Each sees the trained parameters, or a shard of them, as one
// matrix, so it is one kernel whatever the model.
#include "toolkit/train/optimiser.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "ir/builder.h"
#include "passes/pipeline.h"

namespace heed::toolkit {
namespace {

using ir::Value;
using Kind = OptimiserOptions::Kind;

class BlockGraph : public ir::Builder {
 public:
  BlockGraph(ir::Graph& graph, ir::Shape shape) : Builder(graph), shape_(std::move(shape)) {
    graph.batched = true;  // Nothing here belongs to an example.
  }

  Value block(const std::string& name) { return input(name, {ir::Element::F32, {}, shape_}); }
  Value scalar(const std::string& name) { return input(name, {}); }
  Value times(double factor, Value x) { return mul(constant(factor), x); }
  Value replace(const std::string& block, Value value) {
    graph().outputs.push_back(
        {ir::Port::result(block), wanted_ ? select(*wanted_, value, this->block(block)) : value});
    return value;
  }
  // From here on, blocks are replaced only if the scalar is not 0.
  void only_if(Value wanted) { wanted_ = wanted; }
  // Moves a block a part of the way to `x`.
  Value follow(const std::string& name, Value x, double decay) {
    return replace(name, add(times(decay, block(name)), times(1 - decay, x)));
  }

 private:
  ir::Shape shape_;
  std::optional<Value> wanted_;
};

// In two stages, so that the rows are summed in parallel.
ir::Graph norm_graph(const ir::Shape& shape) {
  ir::Graph graph;
  BlockGraph b(graph, shape);
  const Value gradients = b.block("gradients");
  const Value rows = b.dot(gradients, "ij", gradients, "ij", "i");
  graph.outputs.push_back({ir::Port::result("squared_norm"), b.sum(rows, "i", "")});
  return graph;
}

Value adam_direction(BlockGraph& b, Value gradient, const OptimiserOptions& options) {
  const Value first = b.follow("first_moment", gradient, options.betas[0]);
  const Value second = b.follow("second_moment", b.mul(gradient, gradient), options.betas[1]);
  const Value spread = b.mul(b.map(ir::Function::Sqrt, {second}), b.scalar("second_correction"));
  return b.div(b.mul(first, b.scalar("first_correction")),
               b.add(spread, b.constant(options.epsilon)));
}

// What the gradients are multiplied by, clipping included.
Value clipped_scale(BlockGraph& b, double clip) {
  const Value scale = b.scalar("scale");
  const Value norm = b.mul(scale, b.map(ir::Function::Sqrt, {b.scalar("squared_norm")}));
  const auto is_finite = [&](Value x) {
    return b.map(ir::Function::Less, {b.map(ir::Function::Abs, {x}),
                                      b.constant(std::numeric_limits<double>::infinity())});
  };
  b.only_if(b.mul(is_finite(norm), is_finite(b.scalar("loss"))));
  if (clip <= 0) return scale;
  const Value share = b.div(b.constant(clip), b.add(norm, b.constant(1e-6)));
  return b.mul(scale, b.map(ir::Function::Min, {share, b.constant(1)}));
}

ir::Graph update_graph(const OptimiserOptions& options, const ir::Shape& shape) {
  ir::Graph graph;
  BlockGraph b(graph, shape);
  const Value weights = b.block("weights");
  const bool decoupled = options.kind == Kind::AdamW;
  const double decay = options.weight_decay.value_or(decoupled ? 0.01 : 0);
  Value direction = b.mul(b.block("gradients"), clipped_scale(b, options.clip));
  if (decay > 0 && !decoupled) direction = b.add(direction, b.times(decay, weights));
  if (options.is_adam()) {
    direction = adam_direction(b, direction, options);
  } else if (options.momentum > 0) {
    direction =
        b.replace("momentum", b.add(b.times(options.momentum, b.block("momentum")), direction));
  }
  if (decay > 0 && decoupled) direction = b.add(direction, b.times(decay, weights));
  b.replace("weights", b.sub(weights, b.mul(b.scalar("rate"), direction)));
  return graph;
}

ir::Graph blend_graph(const ir::Shape& shape) {
  ir::Graph graph;
  BlockGraph b(graph, shape);
  const Value keep = b.scalar("keep");
  const Value part = b.mul(b.scalar("add"), b.block("part"));
  b.replace("total", b.select(keep, b.add(b.mul(keep, b.block("total")), part), part));
  return graph;
}

std::string part_name(std::size_t i) { return "part" + std::to_string(i); }

ir::Graph sum_graph(std::size_t parts, const ir::Shape& shape) {
  ir::Graph graph;
  BlockGraph b(graph, shape);
  Value total = b.block("total");
  for (std::size_t i = 0; i < parts; ++i) total = b.add(total, b.block(part_name(i)));
  b.replace("total", total);
  return graph;
}

// The compiler does not know that a block and its replacement are one array. That is safe while
// one kernel, which then has one loop nest, does all the reading and the writing.
bool is_one_kernel(const ir::Graph& graph, const CompileOptions& options) {
  const ir::Graph fused = passes::optimise(graph, driver::resolved(options));
  return std::ranges::count_if(fused.regions, [&](const ir::Region& kernel) {
           return std::any_of(&fused[kernel.begin], &fused[kernel.end - 1] + 1,
                              [](const ir::Node& node) { return node.type.shape.size() == 2; });
         }) <= 1;
}

}  // namespace

BlockProgram::BlockProgram(const std::function<ir::Graph(const ir::Shape&)>& graph_for,
                           const Shards& shards, driver::Engine& engine) {
  const auto exact = [](CompileOptions& options) {
    options.precision = Precision::F32;
    options.check_gpu = false;
  };
  // A GPU is checked on a few rows, since all of them would take many times the model's memory.
  if (engine.device() != nullptr)
    driver::compile(graph_for({8, shards[0].shape[1]}), engine.options());
  for (const Shard& shard : shards) {
    const std::size_t size = ir::element_count(shard.shape);
    if (programs_.contains(size)) continue;
    const ir::Graph graph = graph_for(shard.shape);
    require(is_one_kernel(graph, engine.options()), "an update in place is one kernel");
    Compiled& made = programs_.emplace(size, Compiled{{engine.build(graph, exact), engine.pool()}})
                         .first->second;
    const auto provide = [&](const ir::Port& port, const ir::Node& node) {
      made.ports.emplace_back(port.name, made.executable.port(port));
      if (node.type.shape.empty()) scalars_.try_emplace(port.name, sizeof(float));
    };
    for (const ir::Node& node : graph.nodes) {
      if (const std::optional<ir::Port> port = node.port()) provide(*port, node);
    }
    for (const ir::Output& output : graph.outputs) provide(output.port, graph[output.value]);
    made.executable.resize({});
  }
}

void BlockProgram::run(std::size_t floats, const Views& arrays,
                       const std::map<std::string, double>& scalars) {
  auto& [executable, ports] = programs_.at(floats);
  for (const auto& [name, value] : scalars)
    scalars_.at(name).floats()[0] = static_cast<float>(value);
  for (const auto& [name, port] : ports)
    executable.bind(
        port, arrays.contains(name) ? arrays.at(name) : runtime::View{scalars_.at(name).data()});
  executable.run();
}

Optimiser::Optimiser(const OptimiserOptions& options, const ParameterBlock& weights,
                     const ParameterBlock& gradients, driver::Engine& engine, Shards shards)
    : options_(options),
      shards_(std::move(shards)),
      weights_(weights),
      gradients_(gradients),
      norm_(norm_graph, shards_, engine),
      update_(std::bind_front(update_graph, options), shards_, engine) {
  if (options.is_adam()) {
    state_.try_emplace("first_moment", weights.trained_like());
    state_.try_emplace("second_moment", weights.trained_like());
  } else if (options.momentum > 0) {
    state_.try_emplace("momentum", weights.trained_like());
  }
}

bool Optimiser::update(double scale, double rate, std::int64_t count) {
  double squared = 0;
  for (const Shard& shard : shards_) squared += squared_norm(shard);
  if (!is_applied(0, squared)) return false;
  for (const Shard& shard : shards_) update(shard, squared, scale, rate, count);
  return true;
}

double Optimiser::squared_norm(const Shard& shard) {
  norm_.run(shard.floats(), {{"gradients", gradients_.view(shard.first)}});
  return norm_.result("squared_norm");
}

void Optimiser::update(const Shard& shard, double squared_norm, double scale, double rate,
                       std::int64_t count) {
  apply(shard, {}, {{"squared_norm", squared_norm}, {"loss", 0}, {"scale", scale}, {"rate", rate}},
        count);
}

void Optimiser::measure(const runtime::View& squared_norm) {
  require(shards_.size() == 1, "a norm in several shards is summed by the host");
  norm_.run(shards_[0].floats(),
            {{"gradients", gradients_.view(0)}, {"squared_norm", squared_norm}});
}

void Optimiser::update(const runtime::View& squared_norm, const runtime::View& loss, double scale,
                       double rate, std::int64_t count) {
  apply(shards_[0], {{"squared_norm", squared_norm}, {"loss", loss}},
        {{"scale", scale}, {"rate", rate}}, count);
}

void Optimiser::apply(const Shard& shard, BlockProgram::Views arrays,
                      std::map<std::string, double> scalars, std::int64_t count) {
  arrays["weights"] = weights_.view(shard.first);
  arrays["gradients"] = gradients_.view(shard.first);
  for (const auto& [name, block] : state_) arrays[name] = block.view(shard.first);
  if (options_.is_adam()) {
    scalars["first_correction"] = 1 / (1 - std::pow(options_.betas[0], count));
    scalars["second_correction"] = 1 / std::sqrt(1 - std::pow(options_.betas[1], count));
  }
  update_.run(shard.floats(), arrays, scalars);
}

Blend::Blend(const ParameterBlock& total, const ParameterBlock& part, driver::Engine& engine,
             Shards shards)
    : shards_(std::move(shards)),
      total_(total),
      part_(part),
      program_(blend_graph, shards_, engine) {}

void Blend::operator()(double keep, double add) {
  for (const Shard& shard : shards_) (*this)(shard, keep, add);
}

void Blend::operator()(const Shard& shard, double keep, double add) {
  program_.run(shard.floats(),
               {{"total", total_.view(shard.first)}, {"part", part_.view(shard.first)}},
               {{"keep", keep}, {"add", add}});
}

Sum::Sum(std::size_t parts, const Shards& shards, driver::Engine& engine)
    : program_(std::bind_front(sum_graph, parts), shards, engine) {}

void Sum::operator()(std::span<float> total, const std::vector<std::span<float>>& parts) {
  const auto view = [](std::span<float> array) {
    return runtime::View{std::as_writable_bytes(array).data()};
  };
  BlockProgram::Views arrays{{"total", view(total)}};
  for (std::size_t i = 0; i < parts.size(); ++i) arrays[part_name(i)] = view(parts[i]);
  program_.run(total.size(), arrays);
}

}  // namespace heed::toolkit
