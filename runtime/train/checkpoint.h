// A checkpoint: the blocks of weights, and the few numbers, from which training goes on exactly.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/model/run_directory.h"

namespace heed::runtime {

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

  std::int64_t validated_step = 0;
  std::int64_t best_step = 0;  // 0 until there is one.
  double best_loss = 0;
  double best_metric = 0;
  std::int64_t stalls = 0;  // Validations since the best.
  double rate_factor = 1;   // Of the plateau schedule.
};

using Blocks = std::map<std::string, Weights*>;

void save_checkpoint(const io::Path& folder, const Run& run, const Blocks& blocks,
                     const Progress& progress);
// Fills the blocks. Throws UserError.
Progress load_checkpoint(const io::Path& folder, const Blocks& blocks);

}  // namespace heed::runtime
