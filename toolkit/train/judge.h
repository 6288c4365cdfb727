// Judges a run by its losses and validations: which model is best, whether it still makes progress,
// and whether it has diverged.
#pragma once

#include <stdexcept>

#include "toolkit/runs/checkpoint.h"
#include "toolkit/train/train.h"

namespace heed::toolkit {

// Says how the loss has risen, and what to do.
std::runtime_error divergence(double loss, const Progress& progress);

class Judge {
 public:
  // `lines` is the size of the validation set. `classes` is the number of values that a target
  // token can take, or 0 for a model that defines only a loss.
  Judge(std::int64_t lines, std::int64_t classes) : lines_(lines), classes_(classes) {}

  bool is_best(const Validation& validation, const Progress& progress) const;
  // Counts a regular validation as a stall, unless its loss or its metric sets a record.
  void count(const Validation& validation, Progress& progress) const;
  // A model that defines only a loss can score exactly 0 in validation if that loss relies on
  // dropout, which validation turns off. Such a score cannot rank models.
  bool tells_nothing(double loss) const { return classes_ == 0 && loss == 0; }
  // Throws std::runtime_error if the report's loss is far above that of the first step.
  void require_no_divergence(const Status& report, const Progress& progress) const;
  // Whether the model that would be saved is far worse than it began, and than guessing. Training
  // may yet recover from that.
  bool is_ruined(double train_loss, const Progress& progress) const;

 private:
  std::int64_t lines_;
  std::int64_t classes_;
};

}  // namespace heed::toolkit
