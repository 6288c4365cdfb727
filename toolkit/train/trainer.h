// Trains weights on the caller's own batches, with the optimiser that `heed train` uses.
#pragma once

#include <cstdint>
#include <optional>

#include "driver/function.h"
#include "toolkit/train/optimiser.h"

namespace heed::runtime {

class Trainer {
 public:
  struct Step {
    bool applied = false;  // False if the loss or its gradient was not finite.
    double loss = 0;       // For each target token; without a target, for each example.
  };

  // It uses the options' optimiser, schedule, steps and seed. The references must outlive it, and
  // nothing else may use them during a step. Throws UserError.
  Trainer(Function& function, Weights& weights, Engine& engine, TrainOptions options,
          Precision precision);

  // `rate` stands in for the schedule's.
  Step step(Tensors inputs, std::optional<double> rate);

  // With `updates`, all that an interrupted training needs beside the weights.
  std::map<std::string, Weights>& state() { return optimiser_.state(); }
  std::int64_t updates = 0;

 private:
  std::int64_t target_tokens(const BatchShape& batch) const;

  Function& function_;
  TrainOptions options_;
  Weights gradients_;
  Optimiser optimiser_;
  Request request_;
  Call call_;
};

}  // namespace heed::runtime
