#include "toolkit/decode/trained_model.h"

#include <algorithm>
#include "toolkit/decode/jit_model.h"

namespace heed::toolkit {
namespace {

std::vector<Trained> load_all(const std::vector<std::string>& folders) {
  std::vector<Trained> models;
  std::ranges::transform(folders, std::back_inserter(models), load_trained);
  return models;
}

}  // namespace

TrainedModel::TrainedModel(const std::vector<std::string>& folders, const CompileOptions& options,
                           bool profile)
    : TrainedModel(load_all(folders), options, profile) {}

TrainedModel::TrainedModel(std::vector<Trained> models, const CompileOptions& options, bool profile)
    : models_(std::move(models)),
      own_engine_(std::in_place, options, profile),
      engine_(*own_engine_) {
  if (models_.empty()) throw UserError("give at least one folder that `heed train` wrote");
}

TrainedModel::TrainedModel(Trained model, driver::Engine& engine)
    : models_{std::move(model)}, engine_(engine) {}

Translator& TrainedModel::translator() {
  const std::scoped_lock lock(mutex_);
  if (translator_) return *translator_;
  std::vector<const Codec*> codecs;
  std::vector<Generator::Model> members;
  for (const auto& [run, weights] : models_) {
    codecs.push_back(&run.codec);
    members.push_back(jit_model(run.model, weights, run.target_lengths, engine_));
  }
  return translator_.emplace(std::move(codecs), std::move(members), engine_.options().threads);
}

Scorer& TrainedModel::scorer() {
  const std::scoped_lock lock(mutex_);
  return scorer_ ? *scorer_ : scorer_.emplace(run().model, models_[0].weights, engine_);
}

std::vector<PairScore> TrainedModel::score(std::span<const text::Record> records, BatchSize size,
                                           const Poll& poll) {
  return score_records(records, run().codec, scorer(), size, poll);
}

Evaluation TrainedModel::evaluate(std::span<const text::Record> records, BatchSize size,
                                  const std::optional<PredictOptions>& predict,
                                  std::optional<text::BleuTokens> bleu_tokens, const Poll& poll) {
  std::vector<Answer> answers;
  if (predict && predicts(run()))
    answers =
        translator().answer(queries_of(records, run().codec), {.predict = *predict, .poll = poll});
  return summarise(records, run().codec, score(records, size, poll), answers, bleu_tokens);
}

}  // namespace heed::toolkit
