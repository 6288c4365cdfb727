// The weights of a model in training, and the compiled programs that take one step on them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/model/run_directory.h"
#include "runtime/train/optimiser.h"

namespace heed::runtime {

struct Batch {
  std::vector<Example> examples;
  std::uint64_t key = 0;  // Decides its dropout.
};

struct StepResult {
  bool applied = false;  // False if the loss or its gradient was not finite.
  double loss = 0;       // Summed over the batches.
  std::int64_t tokens = 0;
};

// The model's graph for an epoch, numbered from 0, with the options' ramps and frozen parameters.
ir::Graph training_graph(const Run& run, const TrainOptions& options, std::int64_t epoch);

class Stepper {
 public:
  // `options` and `run` must outlive it.
  Stepper(const Run& run, const TrainOptions& options, Engine& engine);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  // How many copies of the parameters training holds.
  static int copies(const TrainOptions& options);
  static Executable compile(const ir::Graph& graph, Engine& engine, std::int64_t longest);

  Weights& weights() { return weights_; }
  // What is validated and saved: the average, if one is kept.
  Weights& model() { return average_ ? *average_ : weights_; }
  // All that a checkpoint must hold, by name.
  std::map<std::string, Weights*> state();

  // Takes over a compiled training graph. Call it after setting the weights.
  void use(Executable program);
  // One update, numbered `count` from 1, on the mean loss of the batches' target tokens.
  StepResult step(std::span<const Batch> batches, double rate, std::int64_t count);
  // Says which value of `graph` went wrong in a step on these batches, with its source line.
  std::string explain(std::span<const Batch> batches, const ir::Graph& graph);

 private:
  double differentiate(std::span<const Example> examples, std::uint64_t key);

  const Run& run_;
  const TrainOptions& options_;
  Weights weights_;
  Weights gradients_;
  std::optional<Weights> total_;
  std::optional<Weights> average_;
  Memory loss_{sizeof(float)};
  Memory cross_entropy_{sizeof(float)};
  Optimiser optimiser_;
  std::optional<Blend> accumulate_;
  std::optional<Blend> follow_;
  std::optional<Executable> program_;
};

}  // namespace heed::runtime
