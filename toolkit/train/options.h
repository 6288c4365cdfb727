// Everything that a user can say about a training run.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "toolkit/data/dataset.h"
#include "toolkit/data/text/learning.h"
#include "toolkit/data/text/source.h"
#include "toolkit/decode/bleu_tokens.h"

namespace heed::toolkit {

using Assignments = std::vector<std::pair<std::string, std::string>>;

struct CorpusOptions {
  text::Source train;
  std::vector<std::string> valid;
  std::optional<std::int64_t> hold_out;  // Without `valid`; by default 5%, and at most 2000.
  std::vector<text::Unit> tokens;        // One for all, or one for each input with a `vocab`.
  Assignments vocabulary_files;          // A vocabulary's name, and a list of its tokens.
  text::VocabularyOptions vocabulary;
  std::int64_t max_length = 256;
};

struct OptimiserOptions {
  enum class Kind : std::uint8_t { Adam, AdamW, Sgd };
  static constexpr std::array kNames{"adam", "adamw", "sgd"};
  Kind kind = Kind::Adam;
  std::array<double, 2> betas{0.9, 0.999};
  double epsilon = 1e-8;
  double momentum = 0;
  std::optional<double> weight_decay;  // By default 0.01 for AdamW, and otherwise 0.
  double clip = 1;                     // 0 for none.

  bool is_adam() const { return kind == Kind::Adam || kind == Kind::AdamW; }
};

struct Schedule {
  enum class Kind : std::uint8_t { Constant, InverseSqrt, Linear, Plateau };
  static constexpr std::array kNames{"constant", "inverse-sqrt", "linear", "plateau"};
  Kind kind = Kind::Constant;
  double peak = 0.001;
  std::int64_t warmup = 0;
  double plateau_factor = 0.5;
  std::int64_t plateau_patience = 1;

  // For the update numbered `step`, from 1, of `total`.
  double rate(std::int64_t step, std::int64_t total) const;
};

// A `const` of the spec that moves linearly, once an epoch, and then stays.
struct Ramp {
  std::string name;
  double from = 0;
  double to = 0;
  std::int64_t epochs = 2;  // The epoch, from 1, that first has `to`.

  // For an epoch numbered from 0.
  std::pair<std::string, std::string> setting(std::int64_t epoch) const;
};

struct InitOptions {
  std::string path;               // A run's folder, or a safetensors file.
  std::vector<std::string> only;  // Patterns of the parameters to load; by default all.
  Assignments renames;            // Each replaces a shard of the saved names.
};

enum class Metric : std::uint8_t { Perplexity, Bleu, Chrf, Exact };
inline constexpr std::array kMetricNames{"perplexity", "bleu", "chrf", "exact"};

struct TrainOptions {
  CorpusOptions corpus;
  BatchSize batch;
  std::int64_t accumulate = 1;
  OptimiserOptions optimiser;
  Schedule schedule;
  double average = 0;  // The decay of a moving average of the weights; 0 for none.
  std::vector<Ramp> ramps;
  InitOptions init;
  std::vector<std::string> freeze;  // Patterns of parameters.
  std::uint64_t seed = 1;

  // 0 for no limit. With neither, training goes on while validation improves.
  std::int64_t epochs = 0;
  std::int64_t steps = 0;
  std::int64_t valid_every = 0;  // In steps; 0 for each epoch.
  Metric metric = Metric::Perplexity;
  std::optional<text::BleuTokens> bleu_tokens;  // By default, what suits the text.
  std::optional<std::int64_t> patience;         // In validations; 0 for no limit.

  std::string out;
  bool resume = false;
  bool overwrite = false;
  std::int64_t save_every = 0;  // In steps.
  double save_seconds = 300;
};

// Throws UserError if the optimiser's and the schedule's options do not go together.
void check_update(const TrainOptions& options);

// The options that decide what each step does, by their flags, and in JSON. A resumed run may
// change the others.
std::map<std::string, std::string> recipe(const TrainOptions& options,
                                          const Assignments& overrides);

// The first flag of `wanted` that has another value in `saved`.
std::optional<std::string> first_difference(const std::map<std::string, std::string>& saved,
                                            const std::map<std::string, std::string>& wanted);

// Whether a pattern, with shell wildcards, matches the name or a layer that holds it.
bool matches(const std::string& pattern, const std::string& name);

}  // namespace heed::toolkit
