// Search on the caller's own ids, for a model that has no tokeniser.
#pragma once

#include <vector>

#include "driver/tensor.h"
#include "toolkit/decode/predictor.h"

namespace heed::runtime {

class IdPredictor {
 public:
  struct Answers {
    std::vector<Answer> each;
    bool batched = true;  // False if the inputs were one example.
  };

  // The weights and the engine must outlive it. Throws UserError if the model predicts nothing.
  IdPredictor(const frontend::Model& model, const Weights& weights, Engine& engine);
  IdPredictor(const IdPredictor&) = delete;
  IdPredictor& operator=(const IdPredictor&) = delete;

  // Call this when the weights have changed.
  void refresh() { predictor_.refresh(); }
  // A generated target may be among the inputs, as a prefix for each output.
  Answers predict(const Tensors& inputs, const PredictOptions& options, const Poll& poll);

 private:
  Run run_;
  Predictor predictor_;
};

}  // namespace heed::runtime
