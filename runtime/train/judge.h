// Judges a run by its losses and validations: which model is best, whether it still makes progress,
// and whether it has diverged.
#pragma once

#include "runtime/train/checkpoint.h"
#include "runtime/train/train.h"

namespace heed::runtime {

class Judge {
 public:
  // `lines` are validated on. Without a target, the model is a loss alone.
  Judge(std::int64_t lines, bool has_target) : lines_(lines), has_target_(has_target) {}

  bool is_best(const Validation& validation, const Progress& progress) const;
  // Counts a regular validation as a stall, unless its loss or its metric sets a record.
  void count(const Validation& validation, Progress& progress) const;
  // Such a loss comes of a model that relies on dropout, which validation turns off.
  bool tells_nothing(double loss) const { return !has_target_ && loss == 0; }
  // Throws std::runtime_error if the report's loss is far above that of the first step.
  void require_no_divergence(const Status& report, const Progress& progress) const;

 private:
  std::int64_t lines_;
  bool has_target_;
};

}  // namespace heed::runtime
