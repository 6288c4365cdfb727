// A run's record of its steps and validations: a file of JSON lines that others may read meanwhile.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "runtime/train/train.h"

namespace heed::runtime {

struct StepRecord {
  std::int64_t step = 0;
  std::int64_t epoch = 0;
  double loss = 0;  // For each target token.
  std::int64_t tokens = 0;
  double rate = 0;
  double seconds = 0;
};

struct ValidationRecord {
  std::int64_t step = 0;
  Validation validation;
  bool best = false;
  bool closing = false;  // Made only because the run ended, so resuming forgets it.
};

struct History {
  std::string metric;                 // Empty for perplexity.
  std::vector<text::Record> samples;  // A few validation examples.
  std::vector<StepRecord> steps;
  std::vector<ValidationRecord> validations;
};

// Leaves out a line that is unfinished or damaged. A run without the file has an empty history.
History read_history(const io::Path& folder);

class HistoryWriter {
 public:
  // Forgets what followed step `steps`, which the run is about to do again.
  HistoryWriter(const io::Path& folder, std::int64_t steps, Metric metric,
                const std::vector<text::Record>& valid, Note note);

  // A record that cannot be written ends the history, with a note, but not the run.
  void add(const StepRecord& record);
  void add(const ValidationRecord& record);
  // Call this before saving a checkpoint, so that a crash leaves the history no shorter than it.
  void sync() const;

 private:
  void append(const std::string& line);

  io::Path path_;
  Note note_;
  std::ofstream file_;
};

}  // namespace heed::runtime
