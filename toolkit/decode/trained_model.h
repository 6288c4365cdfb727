// A trained run, or an ensemble of them, ready for use: what every interface loads from a folder,
// and what training validates.
#pragma once

#include "toolkit/decode/evaluation.h"
#include "toolkit/decode/translator.h"

namespace heed::toolkit {

// Any number of threads may call it at once. A program is compiled when it is first needed; only
// the watched values, and `replace_unknown`, call for another.
class TrainedModel {
 public:
  // Throws UserError. Profiling is for one caller at a time.
  TrainedModel(const std::vector<std::string>& folders, const CompileOptions& options,
               bool profile = false);
  TrainedModel(std::vector<Trained> models, const CompileOptions& options, bool profile = false);
  // It compiles with an engine that must outlive it.
  TrainedModel(Trained model, driver::Engine& engine);

  // The first of an ensemble is the one that is watched, and that scores.
  const std::vector<Trained>& models() const { return models_; }
  const Run& run() const { return models_[0].run; }
  runtime::Profile profile() const { return engine_.profile(); }

  // Throws UserError if the model predicts nothing.
  Translator& translator();
  Translation translate(std::span<const std::string> lines, const TranslateOptions& options = {}) {
    return translator().translate(lines, options);
  }

  // Records come from text::parse_record or read_test_set. With none, it only compiles.
  std::vector<PairScore> score(std::span<const text::Record> records, BatchSize size = {},
                               const Poll& poll = {});
  // Without `predict`, there is perplexity alone.
  Evaluation evaluate(std::span<const text::Record> records, BatchSize size,
                      const std::optional<PredictOptions>& predict,
                      std::optional<text::BleuTokens> bleu_tokens, const Poll& poll = {});

 private:
  Scorer& scorer();

  std::vector<Trained> models_;
  std::optional<driver::Engine> own_engine_;
  driver::Engine& engine_;
  std::mutex mutex_;  // Guards the making of these two.
  std::optional<Translator> translator_;
  std::optional<Scorer> scorer_;
};

}  // namespace heed::toolkit
