// A checkpoint: the blocks of weights, and the few numbers, from which training goes on exactly.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include "toolkit/runs/run_directory.h"

namespace heed::toolkit {

// Data order and dropout are functions of the seed and these counters.
struct Progress {
  std::int64_t epoch = 0;  // How many are complete.
  std::int64_t batch = 0;  // The next of the current epoch.
  std::int64_t steps = 0;
  std::int64_t skipped = 0;
  std::int64_t skipped_in_a_row = 0;

  // The training loss since the latest report, and its mean before that.
  double loss = 0;
  std::int64_t tokens = 0;
  double reported_loss = 0;
  double first_loss = 0;  // Of the first step, by which divergence is measured.

  std::int64_t validated_step = 0;
  std::int64_t best_step = 0;  // 0 until there is one.
  double best_loss = 0;
  double best_metric = 0;
  // Format 1 left a run's closing validation out of its checkpoint, and so maybe its best model.
  bool may_lack_best = false;

  // These decide the run's course, so they follow the regular validations alone: a run that is
  // extended then takes the same steps as one that was never stopped.
  double lowest_loss = std::numeric_limits<double>::infinity();
  double highest_metric = 0;
  std::int64_t stalls = 0;  // Validations since either improved.
  double rate_factor = 1;   // Of the plateau schedule.
};

struct Checkpoint {
  Progress progress;
  // Each is named after its block and its parameter, as in `first_moment.out.bias`.
  io::TensorFile file;
};

void save_checkpoint(const io::Path& folder, const Run& run, Checkpoint checkpoint);
// Throws UserError.
Checkpoint load_checkpoint(const io::Path& folder);

}  // namespace heed::toolkit
