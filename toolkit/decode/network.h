// A model compiled for prediction: log-probabilities and watched values, for each row of a batch.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "driver/engine.h"
#include "toolkit/data/dataset.h"
#include "toolkit/decode/search.h"
#include "toolkit/runs/run_directory.h"

namespace heed::runtime {

// The outputs of a prediction graph.
inline constexpr const char* kLogProbabilities = "log_probabilities";
inline constexpr const char* kPeaks = "peaks";
inline constexpr const char* kShortlist = "shortlist";  // Its runs, and then the last, short one.
inline constexpr const char* kShortlistRuns = "shortlist_runs";  // Their numbers, best first.
inline constexpr std::int64_t kShortlistSize = 8;
inline constexpr std::string_view kWatchPrefix = "watch.";

// One array; or, for a value within `generate`, one for each step.
struct Watched {
  bool stepped = false;
  std::vector<Array> arrays;
};

using Watches = std::map<std::string, Watched>;

// The names of the watched values that are known during prediction. One that needs the finished
// target is not.
std::vector<std::string> predictable_watches(const Run& run);

// The last watched value of a prediction graph that weighs the source's positions at each step.
std::optional<std::string> find_alignment(const ir::Graph& graph, const Codec& codec);

// How a model reads and writes text: all of a Run that prediction needs.
struct Reading {
  const Codec* codec = nullptr;
  frontend::Task task = frontend::Task::Generate;
  TargetLengths target_lengths;
};

class Network {
 public:
  // Throws UserError if the model predicts nothing, or does not watch one of the names.
  Network(const Run& run, const Weights& weights, Engine& engine,
          const std::vector<std::string>& watched = {});
  // From a prediction graph and its code, with the weights bound. This needs no compiler.
  Network(const Reading& reading, ir::Graph graph, Executable executable);

  // See Executable::fork.
  Network fork(ThreadPool& pool) const { return {reading_, graph_, executable_.fork(pool)}; }

  const Reading& reading() const { return reading_; }
  const Codec& codec() const { return *reading_.codec; }
  // Call this when the weights have changed.
  void refresh() { executable_.prepare(); }

  // Runs all that precedes the first of at most `steps` steps; for a model that does not generate,
  // everything. An example has `width` rows, its beams.
  void start(std::span<const Example> examples, int width, int steps);
  // As in search::Decoder.
  void step(std::int64_t position, std::span<const std::int32_t> parents,
            std::span<const text::Id> previous);
  void use_beams(std::int64_t example, std::int32_t beams) {
    executable_.use_beams(example, beams);
  }
  void retire(std::int64_t example, std::int64_t position) {
    executable_.retire(example, position);
  }

  std::span<const float> log_probabilities(std::int64_t row, std::int64_t position);
  // Of the latest step; see search::Distribution and search::Shortlist.
  std::span<const float> peaks(std::int64_t row) const;
  bool has_shortlist() const { return shortlist_.data != nullptr; }
  search::Shortlist shortlist(std::int64_t row) const;
  // For a hypothesis that was in rows[t] at step t.
  Watches watched(std::span<const std::int32_t> rows) const;
  const std::optional<std::string>& alignment() const { return alignment_; }

 private:
  struct Watch {
    std::string name;
    ir::Type type;  // For one example and beam.
    bool stepped = false;
    std::vector<std::vector<Array>> history;  // By step, then row.
  };

  void record(std::int64_t position);
  Array read(const Watch& watch, std::int64_t row, std::int64_t position) const;

  Reading reading_;
  ir::Graph graph_;
  Executable executable_;
  std::vector<Watch> watches_;
  std::optional<std::string> alignment_;
  std::int64_t classes_;
  BatchShape shape_;
  std::int64_t width_ = 1;
  View log_probabilities_;
  View peaks_;
  View shortlist_;
  View shortlist_runs_;
};

}  // namespace heed::runtime
