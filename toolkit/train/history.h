// A run's record of its steps and validations: a file of JSON lines that others may read meanwhile.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "toolkit/train/train.h"

namespace heed::toolkit {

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
};

// Where a few validation examples are. The history holds none of their text.
struct SamplePlaces {
  text::Source source;  // Its paths start from the run's folder.
  std::vector<std::int64_t> lines;
  std::string checksum;
};

struct History {
  std::string metric;  // Empty for perplexity.
  SamplePlaces places;
  std::vector<text::Record> samples;  // Format 1 kept the examples themselves.
  std::vector<StepRecord> steps;
  std::vector<ValidationRecord> validations;
};

// Leaves out a line that is unfinished or damaged. A run without the file has an empty history.
History read_history(const io::Path& folder);

// From their files. Throws UserError if those have gone, or changed.
std::vector<text::Record> read_samples(const io::Path& folder, const History& history,
                                       const Fields& fields);

class HistoryWriter {
 public:
  // Forgets what followed step `steps`, which the run is about to do again.
  HistoryWriter(const TrainOptions& options, std::int64_t steps, const TrainingData& data,
                Note note);

  // Replaces the file. Until then, records wait in memory.
  void open();

  // A record that cannot be written ends the history, with a note, but not the run.
  void add(const StepRecord& record);
  void add(const ValidationRecord& record);
  // Call this before saving a checkpoint, so that a crash leaves the history no shorter than it.
  void sync() const;

 private:
  void append(const std::string& line);

  io::Path path_;
  Note note_;
  std::string waiting_;
  std::ofstream file_;
};

}  // namespace heed::toolkit
