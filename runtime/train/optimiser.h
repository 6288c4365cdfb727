// The optimiser's arithmetic, as compiled programs over whole blocks of weights.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/model/engine.h"
#include "runtime/model/weights.h"
#include "runtime/train/options.h"

namespace heed::runtime {

// A program whose inputs are blocks, which it updates in place, and a few scalars.
class BlockProgram {
 public:
  BlockProgram(const ir::Graph& graph, Engine& engine);

  // Binds the input `name`, and the output that replaces it.
  void bind(const std::string& name, const Weights& block);
  void run(const std::map<std::string, double>& scalars);
  // A scalar output of the latest run.
  double result(const std::string& name) const { return scalars_.at(name).floats()[0]; }

 private:
  Executable executable_;
  std::map<std::string, Memory> scalars_;
};

// Adam, AdamW and SGD, with PyTorch's formulas, after clipping by the global norm.
class Optimiser {
 public:
  Optimiser(const OptimiserOptions& options, const Weights& weights, const Weights& gradients,
            Engine& engine);

  // Applies `scale` times the gradients as update number `count`, from 1. Returns false, and
  // changes nothing, if their norm is not finite.
  bool update(double scale, double rate, std::int64_t count);

  // The moments, by name.
  std::map<std::string, Weights>& state() { return state_; }

 private:
  OptimiserOptions options_;
  std::map<std::string, Weights> state_;
  BlockProgram norm_;
  BlockProgram update_;
};

// Accumulates gradients, and averages weights.
class Blend {
 public:
  Blend(const Weights& total, const Weights& part, Engine& engine);

  // total = keep * total + add * part. A `keep` of 0 forgets even NaN.
  void operator()(double keep, double add) { program_.run({{"keep", keep}, {"add", add}}); }

 private:
  BlockProgram program_;
};

}  // namespace heed::runtime
