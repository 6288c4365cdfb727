// The optimiser's arithmetic, as compiled programs over blocks of weights.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "driver/engine.h"
#include "toolkit/train/options.h"
#include "toolkit/train/parameter_block.h"
#include "toolkit/train/shards.h"

namespace heed::toolkit {

// A program whose inputs are shards of blocks, which it updates in place, and a few scalars.
class BlockProgram {
 public:
  using Views = std::map<std::string, runtime::View>;

  // Compiles once for each shape among the shards.
  BlockProgram(const std::function<ir::Graph(const ir::Shape&)>& graph_for, const Shards& shards,
               driver::Engine& engine);

  // Each array is the input of its name, and the output that replaces it. Those that are not
  // scalars have `floats` elements.
  void run(std::size_t floats, const Views& arrays,
           const std::map<std::string, double>& scalars = {});
  // A scalar output of the latest run.
  double result(const std::string& name) const { return scalars_.at(name).floats()[0]; }

 private:
  struct Compiled {
    runtime::Executable executable;
    std::vector<std::pair<std::string, runtime::PortHandle>> ports;
  };

  std::map<std::size_t, Compiled> programs_;  // By the size of their arrays.
  std::map<std::string, runtime::Memory> scalars_;
};

// Whether an update changes anything. It decides that for itself, in f32.
inline bool is_applied(double loss, double squared_norm) {
  return std::isfinite(loss) && squared_norm <= std::numeric_limits<float>::max();
}

// Adam, AdamW and SGD, with PyTorch's formulas, after clipping by the global norm.
class Optimiser {
 public:
  Optimiser(const OptimiserOptions& options, const ParameterBlock& weights,
            const ParameterBlock& gradients, driver::Engine& engine)
      : Optimiser(options, weights, gradients, engine, cut(weights, 1)) {}
  // For these shards alone.
  Optimiser(const OptimiserOptions& options, const ParameterBlock& weights,
            const ParameterBlock& gradients, driver::Engine& engine, Shards shards);

  // Applies `scale` times the gradients as update number `count`, from 1. Returns false, and
  // changes nothing, if their norm is not finite.
  bool update(double scale, double rate, std::int64_t count);

  // The same in two stages, for when others have shards too: `squared_norm` is the sum over all.
  double squared_norm(const Shard& shard);
  void update(const Shard& shard, double squared_norm, double scale, double rate,
              std::int64_t count);

  // The same again, with the norm left where the program runs, so that a GPU need not wait for the
  // host. The update changes nothing unless the norm, `scale` and `loss` are finite.
  void measure(const runtime::View& squared_norm);
  void update(const runtime::View& squared_norm, const runtime::View& loss, double scale,
              double rate, std::int64_t count);

  // The moments, by name.
  std::map<std::string, ParameterBlock>& state() { return state_; }

 private:
  void apply(const Shard& shard, BlockProgram::Views arrays, std::map<std::string, double> scalars,
             std::int64_t count);

  OptimiserOptions options_;
  Shards shards_;
  const ParameterBlock& weights_;
  const ParameterBlock& gradients_;
  std::map<std::string, ParameterBlock> state_;
  BlockProgram norm_;
  BlockProgram update_;
};

// Accumulates gradients, and averages weights.
class Blend {
 public:
  Blend(const ParameterBlock& total, const ParameterBlock& part, driver::Engine& engine)
      : Blend(total, part, engine, cut(total, 1)) {}
  // For these shards alone.
  Blend(const ParameterBlock& total, const ParameterBlock& part, driver::Engine& engine,
        Shards shards);

  // total = keep * total + add * part. A `keep` of 0 forgets even NaN.
  void operator()(double keep, double add);
  void operator()(const Shard& shard, double keep, double add);

 private:
  Shards shards_;
  const ParameterBlock& total_;
  const ParameterBlock& part_;
  BlockProgram program_;
};

// Adds several arrays to one, in order, and in one pass.
class Sum {
 public:
  Sum(std::size_t parts, const Shards& shards, driver::Engine& engine);

  void operator()(std::span<float> total, const std::vector<std::span<float>>& parts);

 private:
  BlockProgram program_;
};

}  // namespace heed::toolkit
