// The weights of a model in training, and the compiled programs that take one step on them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "toolkit/runs/run_directory.h"
#include "toolkit/train/exchange.h"
#include "toolkit/train/optimiser.h"
#include "toolkit/train/tallies.h"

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

class TrainingStep {
 public:
  // The arguments must outlive it.
  TrainingStep(const Run& run, const TrainOptions& options, Engine& engine, Cluster& cluster);
  TrainingStep(const TrainingStep&) = delete;
  TrainingStep& operator=(const TrainingStep&) = delete;

  // How many copies of the parameters a rank holds, at most.
  static int copies(const TrainOptions& options, const Cluster& cluster);
  static Executable compile(const ir::Graph& graph, Engine& engine, std::int64_t longest);

  Weights& weights() { return weights_; }
  // What is validated and saved: the average, if one is kept.
  Weights& model() { return average_ ? *average_ : weights_; }
  // All that a checkpoint must hold, by name.
  std::map<std::string, Weights*> state();
  // A step keeps only the weights whole on every rank. These collectives make the model whole on
  // every rank, and the state on the leader. They also fetch them from a GPU.
  void complete_model();
  void complete_state();

  // Takes over a compiled training graph. Call it after setting the weights.
  void use(Executable program);
  // One update, numbered `count` from 1, on the mean loss of the batches' target tokens. Every
  // rank gives the same batches, and computes its share of each.
  StepResult step(std::span<const Batch> batches, double rate, std::int64_t count);
  // Says which value of `graph` went wrong in a step on these batches, with its source line.
  std::string explain(std::span<const Batch> batches, const ir::Graph& graph);

 private:
  double differentiate(std::span<const Example> examples, std::uint64_t key,
                       std::int64_t first_example = 0);
  double reported_loss() const;
  double differentiate_share(const Batch& batch);
  // Both set the result's loss, and whether it was applied.
  void update_with_ranks(std::span<const Batch> batches, double rate, std::int64_t count,
                         StepResult& result);
  void update_on_device(std::span<const Batch> batches, double rate, std::int64_t count,
                        StepResult& result);
  const Weights& summed() const { return total_ ? *total_ : gradients_; }

  const Run& run_;
  const TrainOptions& options_;
  Cluster& cluster_;
  Weights weights_;
  Weights gradients_;
  std::optional<Weights> total_;
  std::optional<Weights> average_;
  Tallies tallies_;
  Exchange exchange_;
  Optimiser optimiser_;
  std::optional<Blend> accumulate_;
  std::optional<Blend> follow_;
  std::optional<Executable> program_;
  std::optional<ShardWatch> watch_;
};

}  // namespace heed::runtime
