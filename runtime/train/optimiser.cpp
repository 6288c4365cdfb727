// Builds the optimiser's graphs. Each sees all the trained parameters as one matrix, so it is one
// kernel whatever the model.
#include "runtime/train/optimiser.h"

#include <algorithm>
#include <cmath>

#include "ir/builder.h"

namespace heed::runtime {
namespace {

using ir::Value;
using Kind = OptimiserOptions::Kind;

class BlockGraph : public ir::Builder {
 public:
  BlockGraph(ir::Graph& graph, const Weights& like) : Builder(graph), shape_(like.trained_shape()) {
    graph.batched = true;  // Nothing here belongs to an example.
  }

  Value block(const std::string& name) { return input(name, {ir::Element::F32, {}, shape_}); }
  Value scalar(const std::string& name) { return input(name, {}); }
  Value times(double factor, Value x) { return mul(constant(factor), x); }
  Value replace(const std::string& block, Value value) {
    graph().outputs.push_back({block, value});
    return value;
  }
  // Moves a block a part of the way to `x`.
  Value follow(const std::string& name, Value x, double decay) {
    return replace(name, add(times(decay, block(name)), times(1 - decay, x)));
  }

 private:
  ir::Shape shape_;
};

// In two stages, so that the rows are summed in parallel.
ir::Graph norm_graph(const Weights& like) {
  ir::Graph graph;
  BlockGraph b(graph, like);
  const Value gradients = b.block("gradients");
  const Value rows = b.dot(gradients, "ij", gradients, "ij", "i");
  graph.outputs.push_back({"squared_norm", b.sum(rows, "i", "")});
  return graph;
}

Value adam_direction(BlockGraph& b, Value gradient, const OptimiserOptions& options) {
  const Value first = b.follow("first_moment", gradient, options.betas[0]);
  const Value second = b.follow("second_moment", b.mul(gradient, gradient), options.betas[1]);
  const Value spread = b.mul(b.map(ir::Function::Sqrt, {second}), b.scalar("second_correction"));
  return b.div(b.mul(first, b.scalar("first_correction")),
               b.add(spread, b.constant(options.epsilon)));
}

ir::Graph update_graph(const OptimiserOptions& options, const Weights& like) {
  ir::Graph graph;
  BlockGraph b(graph, like);
  const Value weights = b.block("weights");
  const bool decoupled = options.kind == Kind::AdamW;
  const double decay = options.weight_decay.value_or(decoupled ? 0.01 : 0);
  Value direction = b.mul(b.block("gradients"), b.scalar("scale"));
  if (decay > 0 && !decoupled) direction = b.add(direction, b.times(decay, weights));
  if (options.kind != Kind::Sgd) {
    direction = adam_direction(b, direction, options);
  } else if (options.momentum > 0) {
    direction =
        b.replace("momentum", b.add(b.times(options.momentum, b.block("momentum")), direction));
  }
  if (decay > 0 && decoupled) direction = b.add(direction, b.times(decay, weights));
  b.replace("weights", b.sub(weights, b.mul(b.scalar("rate"), direction)));
  return graph;
}

ir::Graph blend_graph(const Weights& like) {
  ir::Graph graph;
  BlockGraph b(graph, like);
  const Value keep = b.scalar("keep");
  const Value part = b.mul(b.scalar("add"), b.block("part"));
  b.replace("total", b.select(keep, b.add(b.mul(keep, b.block("total")), part), part));
  return graph;
}

}  // namespace

BlockProgram::BlockProgram(const ir::Graph& graph, Engine& engine)
    : executable_(engine.build(
          graph, [](CompileOptions& options) { options.precision = Precision::F32; })) {
  const auto provide = [&](Side side, const std::string& name, const ir::Node& node) {
    if (!node.type.shape.empty()) return;
    executable_.bind(side, name, (scalars_[name] = Memory(sizeof(float))).data());
  };
  for (const ir::Node& node : graph.nodes) {
    if (const auto* input = node.as<ir::op::Input>()) provide(Side::Input, input->name, node);
  }
  for (const ir::Output& output : graph.outputs)
    provide(Side::Output, output.name, graph[output.value]);
}

void BlockProgram::bind(const std::string& name, const Weights& block) {
  executable_.bind(Side::Input, name, block.data());
  executable_.bind(Side::Output, name, block.data());
}

void BlockProgram::run(const std::map<std::string, double>& scalars) {
  for (auto& [name, cell] : scalars_) {
    if (scalars.contains(name)) cell.floats()[0] = static_cast<float>(scalars.at(name));
  }
  executable_.resize({});
  executable_.run();
}

Optimiser::Optimiser(const OptimiserOptions& options, const Weights& weights,
                     const Weights& gradients, Engine& engine)
    : options_(options),
      norm_(norm_graph(weights), engine),
      update_(update_graph(options, weights), engine) {
  if (options.kind != Kind::Sgd) {
    state_.emplace("first_moment", weights.parameters());
    state_.emplace("second_moment", weights.parameters());
  } else if (options.momentum > 0) {
    state_.emplace("momentum", weights.parameters());
  }
  norm_.bind("gradients", gradients);
  update_.bind("gradients", gradients);
  update_.bind("weights", weights);
  for (const auto& [name, block] : state_) update_.bind(name, block);
}

bool Optimiser::update(double scale, double rate, std::int64_t count) {
  norm_.run({});
  const double norm = scale * std::sqrt(norm_.result("squared_norm"));
  if (!std::isfinite(norm)) return false;
  if (options_.clip > 0) scale *= std::min(1.0, options_.clip / (norm + 1e-6));
  update_.run({{"scale", scale},
               {"rate", rate},
               {"first_correction", 1 / (1 - std::pow(options_.betas[0], count))},
               {"second_correction", 1 / std::sqrt(1 - std::pow(options_.betas[1], count))}});
  return true;
}

Blend::Blend(const Weights& total, const Weights& part, Engine& engine)
    : program_(blend_graph(total), engine) {
  program_.bind("total", total);
  program_.bind("part", part);
}

}  // namespace heed::runtime
