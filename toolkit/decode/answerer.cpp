// Lends each caller a pool of threads, and forks for it the networks that its options need.
#include "toolkit/decode/answerer.h"

#include <fmt/core.h>

#include <algorithm>

#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/unicode.h"

namespace heed::runtime {
namespace {

Watching watching_for(const TranslateOptions& options) {
  if (options.watch_all) return {Watching::Kind::All};
  if (options.watched.empty() && options.predict.replace_unknown)
    return {Watching::Kind::Alignment};
  return {Watching::Kind::Named, options.watched};
}

}  // namespace

Network Answerer::fork(std::size_t model, const Watching& watching, ThreadPool& pool) {
  const std::scoped_lock lock(building_);
  const std::pair key(model, watching);
  if (originals_.contains(key)) return originals_.at(key).fork(pool);
  Network original = build_(model, watching);
  Network first = original.fork(pool);
  first.refresh();
  originals_.emplace(key, std::move(original));
  return first;
}

Predictor& Answerer::predictor(Worker& worker, const TranslateOptions& options) {
  const Watching watching = watching_for(options);
  if (!worker.predictors.contains(watching)) {
    std::vector<Network> networks;
    networks.reserve(models_);
    for (std::size_t model = 0; model < models_; ++model)
      networks.push_back(fork(model, model == 0 ? watching : Watching{}, worker.pool));
    worker.predictors.try_emplace(watching, std::move(networks), PredictOptions{});
  }
  Predictor& predictor = worker.predictors.at(watching);
  predictor.set_options(options.predict);
  return predictor;
}

Translation Answerer::translate(std::span<const std::string> lines,
                                const TranslateOptions& options) {
  if (!options.prefixes.empty() && options.prefixes.size() != lines.size()) {
    throw UserError(
        fmt::format("there are {} lines, but {} prefixes", lines.size(), options.prefixes.size()));
  }
  Pool<Worker>::Loan worker(workers_, threads_);
  Predictor& predictor = this->predictor(*worker, options);
  Translation result;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string& prefix = options.prefixes.empty() ? options.prefix : options.prefixes[i];
    result.queries.push_back(predictor.parse(lines[i], prefix, options.first_line + i));
  }
  result.answers = predictor.answer(result.queries, options.poll);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    std::string& warning = result.answers[i].warning;
    if (text::is_text(lines[i]) || lines[i].size() > text::kMaxLineBytes) continue;
    warning =
        fmt::format("this is not valid UTF-8 text{}{}", warning.empty() ? "" : ", and ", warning);
  }
  return result;
}

std::vector<Answer> Answerer::answer(std::span<const Query> queries,
                                     const TranslateOptions& options) {
  Pool<Worker>::Loan worker(workers_, threads_);
  return predictor(*worker, options).answer(queries, options.poll);
}

}  // namespace heed::runtime
