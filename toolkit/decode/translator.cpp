// Loads runs, and compiles the programs that their callers ask for.
#include "toolkit/decode/translator.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "toolkit/decode/prediction_graph.h"

namespace heed::runtime {
namespace {

CompileOptions on_one_thread(CompileOptions options) {
  options.threads = 1;
  return options;
}

std::vector<Trained> load_all(const std::vector<std::string>& folders) {
  std::vector<Trained> models;
  std::ranges::transform(folders, std::back_inserter(models), load_trained);
  return models;
}

std::vector<std::string> watched_names(const Run& run, const Watching& watching) {
  if (watching.kind == Watching::Kind::Named) return watching.names;
  if (watching.kind == Watching::Kind::All) return predictable_watches(run);
  const std::optional<std::string> alignment = alignment_watch(run);
  return alignment ? std::vector{*alignment} : std::vector<std::string>{};
}

}  // namespace

Translator::Translator(const std::vector<std::string>& folders, const CompileOptions& options,
                       bool profile)
    : Translator(load_all(folders), options, profile) {}

Translator::Translator(std::vector<Trained> models, const CompileOptions& options, bool profile)
    : models_(std::move(models)),
      threads_(options.threads),
      engine_(on_one_thread(options), profile),
      answerer_(models_.size(), threads_, std::bind_front(&Translator::build, this)) {
  if (models_.empty()) throw UserError("give at least one folder that `heed train` wrote");
}

Network Translator::build(std::size_t model, const Watching& watching) {
  const auto& [run, weights] = models_[model];
  return compile_network(run, weights, engine_, watched_names(run, watching));
}

std::vector<PairScore> Translator::score(std::span<const text::Record> records, BatchSize size,
                                         const Poll& poll) {
  Pool<ScoringWorker>::Loan worker(scoring_workers_, threads_);
  if (!worker->scorer) {
    const std::scoped_lock lock(building_scorer_);
    if (!scorer_) scorer_.emplace(run(), models_[0].weights, engine_);
    worker->scorer.emplace(scorer_->fork(worker->pool));
  }
  return score_records(records, run().codec, *worker->scorer, size, poll);
}

Evaluation Translator::evaluate(std::span<const text::Record> records,
                                const PredictOptions& options,
                                std::optional<text::BleuTokens> bleu_tokens, const Poll& poll) {
  std::vector<Answer> answers;
  if (predicts(run()))
    answers =
        answerer_.answer(queries_of(records, run().codec), {.predict = options, .poll = poll});
  return summarise(records, run().codec, score(records, {options.batch}, poll), answers,
                   bleu_tokens);
}

}  // namespace heed::runtime
