// One step of training: the gradients of one or more batches, their sum over the ranks, the update,
// and the moving average. `heed train` and a caller's own loop both take their steps here.
#pragma once

#include "driver/spec.h"
#include "toolkit/train/exchange.h"
#include "toolkit/train/optimiser.h"
#include "toolkit/train/tallies.h"
#include "toolkit/train/training_program.h"

namespace heed::toolkit {

// The loss of some batches, summed over their target tokens. It is NaN if it is not finite.
struct LossSum {
  double loss = 0;
  std::int64_t tokens = 0;
  std::int64_t batches = 0;
};

struct StepResult {
  bool applied = false;  // False if the loss or its gradient was not finite.
  LossSum sum;
  std::vector<runtime::Inputs> batches;  // For `explain`.
};

// After so many updates in a row have been skipped, the cause is no passing one.
inline constexpr std::int64_t kMostSkippedInARow = 5;

// Decides the dropout of one batch of a step.
std::uint64_t dropout_key(std::uint64_t seed, std::int64_t step, std::int64_t batch);

class TrainingStep {
 public:
  // The options, the engine and the cluster must outlive it. Programs will find the weights in
  // `weights`, once they have been published.
  TrainingStep(
      driver::Spec spec, frontend::Model model, const TrainOptions& options, driver::Engine& engine,
      Cluster& cluster,
      std::shared_ptr<runtime::WeightStore> weights = std::make_shared<runtime::WeightStore>());
  TrainingStep(const TrainingStep&) = delete;
  TrainingStep& operator=(const TrainingStep&) = delete;

  // Throws UserError if the steps of so many ranks would not fit in this machine's memory.
  static void require_room(const driver::Parameters& parameters, const TrainOptions& options,
                           const Cluster& cluster, int ranks);

  // All that a checkpoint must hold. Only `weights` has the frozen parameters.
  Blocks state();
  ParameterBlock& weights() { return weights_; }
  ParameterBlock* average() { return average_ ? &*average_ : nullptr; }
  // Call this after writing to any of those blocks.
  void publish();

  // What is validated and saved: the average, if one is kept.
  const std::shared_ptr<runtime::WeightStore>& model() const {
    return average_ ? averaged_ : store_;
  }
  // The same, in main memory, after `complete_model`.
  runtime::Tensors host_model() const;
  // A step keeps only the weights whole on every rank. These collectives make the model whole on
  // every rank, and the state on the leader. They also fetch them from a GPU.
  void complete_model();
  void complete_state();

  // From now on. If it expects a corpus, this waits for its code.
  void use(std::unique_ptr<TrainingProgram> program);

  // A GPU is usually given the update before the batch is known to be good, so that it never waits
  // for the host. After this call it waits, and a batch that throws changes nothing.
  void survive_bad_batches() { survives_bad_batches_ = true; }

  // Adds a batch's gradient to the next update's, where the options accumulate, and returns its
  // loss. Every rank gives the same batches, and computes its share of each.
  LossSum accumulate(runtime::Inputs batch);
  // What has been accumulated, by this rank, and the sum of its gradients.
  const LossSum& pending() const { return pending_.sum; }
  void set_pending(const LossSum& sum) { pending_ = {.sum = sum}; }
  ParameterBlock* accumulated() { return total_ ? &*total_ : nullptr; }

  // One update, numbered `count` from 1, on the mean loss of the target tokens of those batches and
  // of `last`. Its gradient travels to the other ranks while it is being computed.
  StepResult update(std::optional<runtime::Inputs> last, double rate, std::int64_t count);

  // Says which value went wrong in a step that was not applied, with its source line.
  std::string explain(const StepResult& step);

 private:
  struct Runnable {
    Runnable(const runtime::Program& program, TrainingStep& step);
    runtime::Executable executable;
    ShardWatch watch;
  };

  Runnable& runnable(TrainingProgram::Variant variant);
  Runnable& runnable_for(const runtime::Inputs& batch) {
    return runnable(program_->variant_for(batch));
  }

  double reported_loss() const;
  double differentiate(runtime::Executable& executable, const runtime::Inputs& batch,
                       std::int64_t first_example = 0);
  LossSum add_share(runtime::Inputs batch, bool last);
  LossSum record(runtime::Inputs batch, double loss);
  // Both return whether the update was applied.
  bool update_with_ranks(std::optional<runtime::Inputs> last, double rate, std::int64_t count);
  bool update_on_device(std::optional<runtime::Inputs> last, double rate, std::int64_t count);
  const ParameterBlock& summed() const { return total_ ? *total_ : gradients_; }

  driver::Spec spec_;
  frontend::Model model_;
  const TrainOptions& options_;
  driver::Engine& engine_;
  Cluster& cluster_;
  ParameterBlock weights_;
  ParameterBlock gradients_;
  std::optional<ParameterBlock> total_;
  std::optional<ParameterBlock> average_;
  std::shared_ptr<runtime::WeightStore> store_;
  std::shared_ptr<runtime::WeightStore> averaged_ = std::make_shared<runtime::WeightStore>();
  runtime::Tensors trained_;  // Those of the weights that an update changes.
  Tallies tallies_;
  Exchange exchange_;
  Optimiser optimiser_;
  std::optional<Blend> accumulate_;
  std::optional<Blend> follow_;
  std::unique_ptr<TrainingProgram> program_;
  std::map<TrainingProgram::Variant, Runnable> runnables_;
  StepResult pending_;
  bool survives_bad_batches_ = false;
};

}  // namespace heed::toolkit
