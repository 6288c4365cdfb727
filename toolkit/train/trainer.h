// Training on the caller's own batches. It checks them, counts, and follows the schedule; the steps
// themselves are those of `heed train`.
#pragma once

#include "toolkit/train/training_step.h"

namespace heed::toolkit {

// Nothing else may use the weights or the engine during a call. Between calls, the caller may
// replace the weights, and training goes on from the new ones.
class Trainer {
 public:
  struct Step {
    // Of the batch or, where there was an update, of all its batches. It is for each target token;
    // without a target, for each example.
    double loss = 0;
    bool skipped =
        false;          // There was to be an update, but the loss or its gradient was not finite.
    std::string cause;  // Of that. It is slow to find, so it is given only now and then.
  };

  // It uses the options' optimiser, schedule, accumulation, average, frozen parameters, steps and
  // seed. The engine must outlive it. Throws UserError.
  Trainer(const driver::Spec& spec, const frontend::Model& model,
          std::shared_ptr<runtime::WeightStore> weights, driver::Engine& engine,
          TrainOptions options, Precision precision);

  // Updates the weights if this batch is the last of those to accumulate. `rate` stands in for the
  // schedule's.
  Step step(const runtime::Tensors& inputs, std::optional<double> rate);
  // Updates them from the batches so far, if there are any.
  std::optional<Step> flush(std::optional<double> rate);

  std::int64_t updates() const { return updates_; }
  // Null unless the options keep an average.
  std::shared_ptr<runtime::WeightStore> averaged();

  // A copy of all that an interrupted training needs beside the weights.
  runtime::Tensors state();
  // The names and shapes must be those that `state` gives.
  void restore(const runtime::Tensors& state);

 private:
  void adopt_weights();
  Blocks own_blocks();
  Step update(std::optional<runtime::Inputs> last, std::optional<double> rate);
  std::pair<std::uint64_t, std::uint64_t> versions() const;

  frontend::Model model_;
  std::shared_ptr<runtime::WeightStore> weights_;
  driver::Engine& engine_;
  TrainOptions options_;
  Cluster alone_;
  TrainingStep training_;
  std::pair<std::uint64_t, std::uint64_t>
      seen_;  // The stores' versions, when this last wrote them.
  std::int64_t updates_ = 0;
  std::int64_t skipped_ = 0;
  std::int64_t skipped_in_a_row_ = 0;
};

}  // namespace heed::toolkit
