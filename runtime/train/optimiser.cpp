// Builds the optimiser's graphs. Each sees the trained parameters, or a piece of them, as one
// matrix, so it is one kernel whatever the model.
#include "runtime/train/optimiser.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/builder.h"

namespace heed::runtime {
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
ir::Graph norm_graph(const ir::Shape& shape) {
  ir::Graph graph;
  BlockGraph b(graph, shape);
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

ir::Graph update_graph(const OptimiserOptions& options, const ir::Shape& shape) {
  ir::Graph graph;
  BlockGraph b(graph, shape);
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

}  // namespace

BlockProgram::BlockProgram(const std::function<ir::Graph(const ir::Shape&)>& graph_for,
                           const Pieces& pieces, Engine& engine) {
  const auto exact = [](CompileOptions& options) { options.precision = Precision::F32; };
  for (const Piece& piece : pieces) {
    const std::size_t size = ir::element_count(piece.shape);
    if (executables_.contains(size)) continue;
    const ir::Graph graph = graph_for(piece.shape);
    Executable& executable = executables_.emplace(size, engine.build(graph, exact)).first->second;
    const auto provide = [&](Side side, const std::string& name, const ir::Node& node) {
      if (!node.type.shape.empty()) return;
      executable.bind(side, name, scalars_.try_emplace(name, sizeof(float)).first->second.data());
    };
    for (const ir::Node& node : graph.nodes) {
      if (const auto* input = node.as<ir::op::Input>()) provide(Side::Input, input->name, node);
    }
    for (const ir::Output& output : graph.outputs)
      provide(Side::Output, output.name, graph[output.value]);
    executable.resize({});
  }
}

void BlockProgram::run(const Arrays& arrays, const std::map<std::string, double>& scalars) {
  Executable& executable = executables_.at(arrays.begin()->second.size());
  for (const auto& [name, array] : arrays) {
    executable.bind(Side::Input, name, array.data());
    executable.bind(Side::Output, name, array.data());
  }
  for (auto& [name, cell] : scalars_) {
    if (scalars.contains(name)) cell.floats()[0] = static_cast<float>(scalars.at(name));
  }
  executable.run();
}

Optimiser::Optimiser(const OptimiserOptions& options, const Weights& weights,
                     const Weights& gradients, Engine& engine, Pieces pieces)
    : options_(options),
      pieces_(std::move(pieces)),
      weights_(weights.data()),
      gradients_(gradients.data()),
      norm_(norm_graph, pieces_, engine),
      update_(std::bind_front(update_graph, options), pieces_, engine) {
  if (options.kind != Kind::Sgd) {
    state_.emplace("first_moment", weights.parameters());
    state_.emplace("second_moment", weights.parameters());
  } else if (options.momentum > 0) {
    state_.emplace("momentum", weights.parameters());
  }
}

bool Optimiser::update(double scale, double rate, std::int64_t count) {
  double squared = 0;
  for (const Piece& piece : pieces_) squared += squared_norm(piece);
  if (!std::isfinite(scale * std::sqrt(squared))) return false;
  for (const Piece& piece : pieces_) update(piece, squared, scale, rate, count);
  return true;
}

double Optimiser::squared_norm(const Piece& piece) {
  norm_.run({{"gradients", piece.of(gradients_)}});
  return norm_.result("squared_norm");
}

void Optimiser::update(const Piece& piece, double squared_norm, double scale, double rate,
                       std::int64_t count) {
  const double norm = scale * std::sqrt(squared_norm);
  if (options_.clip > 0) scale *= std::min(1.0, options_.clip / (norm + 1e-6));
  BlockProgram::Arrays arrays{{"weights", piece.of(weights_)}, {"gradients", piece.of(gradients_)}};
  for (const auto& [name, block] : state_) arrays[name] = piece.of(block.data());
  update_.run(arrays,
              {{"scale", scale},
               {"rate", rate},
               {"first_correction", 1 / (1 - std::pow(options_.betas[0], count))},
               {"second_correction", 1 / std::sqrt(1 - std::pow(options_.betas[1], count))}});
}

Blend::Blend(const Weights& total, const Weights& part, Engine& engine, Pieces pieces)
    : pieces_(std::move(pieces)),
      total_(total.data()),
      part_(part.data()),
      program_(blend_graph, pieces_, engine) {}

void Blend::operator()(double keep, double add) {
  for (const Piece& piece : pieces_) (*this)(piece, keep, add);
}

void Blend::operator()(const Piece& piece, double keep, double add) {
  program_.run({{"total", piece.of(total_)}, {"part", piece.of(part_)}},
               {{"keep", keep}, {"add", add}});
}

Sum::Sum(std::size_t parts, const Pieces& pieces, Engine& engine)
    : program_(std::bind_front(sum_graph, parts), pieces, engine) {}

void Sum::operator()(std::span<float> total, const std::vector<std::span<float>>& parts) {
  BlockProgram::Arrays arrays{{"total", total}};
  for (std::size_t i = 0; i < parts.size(); ++i) arrays[part_name(i)] = parts[i];
  program_.run(arrays);
}

}  // namespace heed::runtime
