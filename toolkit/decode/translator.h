// A trained model, or an ensemble of them, ready for use: what every interface loads from a run.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "toolkit/decode/answerer.h"
#include "toolkit/decode/evaluation.h"

namespace heed::runtime {

// Any number of threads may call it, and their calls run at the same time, each on `threads`
// threads. A program is compiled when it is first needed; only the watched values, and
// `replace_unknown`, call for another. A call that throws leaves it usable.
class Translator {
 public:
  // Throws UserError. Profiling is for one caller at a time.
  Translator(const std::vector<std::string>& folders, const CompileOptions& options,
             bool profile = false);
  Translator(std::vector<Trained> models, const CompileOptions& options, bool profile = false);

  // The first of an ensemble is the one that is watched, and that scores.
  const std::vector<Trained>& models() const { return models_; }
  const Run& run() const { return models_[0].run; }
  std::vector<KernelProfile> profile() const { return engine_.profile(); }

  // See Answerer. With no lines, it compiles and checks the options.
  Translation translate(std::span<const std::string> lines, const TranslateOptions& options = {}) {
    return answerer_.translate(lines, options);
  }
  // Records come from text::parse_record or read_test_set. With none, it only compiles.
  std::vector<PairScore> score(std::span<const text::Record> records, BatchSize size = {},
                               const Poll& poll = {});
  Evaluation evaluate(std::span<const text::Record> records, const PredictOptions& options,
                      std::optional<text::BleuTokens> bleu_tokens, const Poll& poll = {});

 private:
  struct ScoringWorker {
    explicit ScoringWorker(int threads) : pool(threads) {}
    ThreadPool pool;
    std::optional<Scorer> scorer;
  };

  Network build(std::size_t model, const Watching& watching);

  std::vector<Trained> models_;
  int threads_;
  Engine engine_;  // It compiles; callers run on teams of their own.
  Answerer answerer_;
  std::mutex building_scorer_;
  std::optional<Scorer> scorer_;  // Only its forks run.
  Pool<ScoringWorker> scoring_workers_;
};

}  // namespace heed::runtime
