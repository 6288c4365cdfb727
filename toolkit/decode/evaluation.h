// Measures a model against references: its perplexity, and the quality of what it predicts.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "toolkit/data/text/records.h"
#include "toolkit/decode/metrics.h"
#include "toolkit/decode/scorer.h"
#include "toolkit/decode/translator.h"
#include "toolkit/runs/run_directory.h"

namespace heed::toolkit {

struct Quality {
  std::int64_t lines = 0;
  Score score;            // Over the lines that can be scored.
  text::Metrics metrics;  // Empty for a model that has no source or no target.
};

struct LengthBand {
  std::int64_t shortest = 0;
  std::optional<std::int64_t> longest;
  Quality quality;
};

struct Evaluation {
  Quality overall;
  // In words; or in characters, for a model that reads those. Empty bands are left out.
  std::vector<LengthBand> by_source_length;
  std::vector<std::string> outputs;   // For each record.
  std::vector<std::string> warnings;  // The same, of each answer.
  std::int64_t unscored = 0;
  std::int64_t unanswered = 0;
  std::int64_t cut = 0;
  text::BleuTokens bleu_tokens{};
};

// The measures that suit the task, by name.
std::vector<std::pair<std::string, double>> figures(const Quality& quality, frontend::Task task);

// Whether the model has both something to read and something to predict.
bool predicts(const Run& run);

struct TestSet {
  std::vector<text::Record> records;
  std::vector<text::Notice> notes;
};

// A table is read by training's --columns, unless it has its own. With `references`, fields after
// the model's inputs are further references.
TestSet read_test_set(text::Source source, const Run& run, text::Blanks blanks,
                      bool references = false);

// What suits the records' targets.
text::BleuTokens fitting_bleu_tokens(std::span<const text::Record> records, const Codec& codec);

std::vector<PairScore> score_records(std::span<const text::Record> records, const Codec& codec,
                                     Scorer& scorer, BatchSize size, const Poll& poll = {});

// The records without their targets.
std::vector<Query> queries_of(std::span<const text::Record> records, const Codec& codec);

// There is a score for each record, and either an answer for each or none.
Evaluation summarise(std::span<const text::Record> records, const Codec& codec,
                     std::span<const PairScore> scores, std::span<const Answer> answers,
                     std::optional<text::BleuTokens> bleu_tokens);

}  // namespace heed::toolkit
