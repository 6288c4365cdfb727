// Encodes queries, batches them by length, searches, and turns the results back into text.
#include "toolkit/decode/predictor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/memory.h"
#include "toolkit/data/text/unicode.h"

namespace heed::runtime {
namespace {

using frontend::Task;

// Bounds the memory of wide beams; no answer depends on the batch.
constexpr int kMostRows = 4096;

const text::Tokeniser& target_of(const Codec& codec) {
  return codec.tokeniser(codec.fields[*codec.target()]);
}

bool can_join(const Reading& a, const Reading& b) {
  return a.task == b.task && a.codec->fields.size() == b.codec->fields.size() &&
         a.codec->target() == b.codec->target() &&
         target_of(*a.codec).tokens() == target_of(*b.codec).tokens();
}

// The source position with the most weight, summed over any heads.
std::size_t most_attended(const Array& weights, std::size_t positions) {
  const std::int64_t heads = std::ssize(weights.values) / weights.shape[0];
  std::vector<double> totals(std::min<std::size_t>(positions, weights.shape[0]));
  for (std::int64_t s = 0; s < std::ssize(totals); ++s) {
    const auto first = weights.values.begin() + s * heads;
    totals[s] = std::accumulate(first, first + heads, 0.0);
  }
  return std::ranges::max_element(totals) - totals.begin();
}

}  // namespace

Predictor::Predictor(std::vector<Network> networks, const PredictOptions& options)
    : networks_(std::move(networks)) {
  for (const Network& network : std::span(networks_).subspan(1)) {
    if (can_join(reading(), network.reading())) continue;
    throw UserError(
        "the models of an ensemble must have the same inputs and the same target vocabulary; "
        "train them on the same files with the same token flags, and with --valid or --vocab, "
        "since "
        "--seed changes which lines are held out, and so the vocabularies");
  }
  set_options(options);
}

void Predictor::set_options(const PredictOptions& options) {
  if (options.replace_unknown && !networks_[0].alignment()) {
    throw UserError("--replace-unknown needs a `watch` on attention weights over the source");
  }
  if (options.max_length > 0 && options.search.min_length > options.max_length) {
    throw UserError("--min-length is above --max-length");
  }
  options_ = options;
  // Subwords can spell anything, so their unknown token is never right.
  options_.search.allow_unknown = target_tokeniser().unit() != text::Unit::Subword;
  if (!options.search.sample)
    options_.search.beam = std::max(options.search.beam, options.search.n_best);
  options_.batch = std::clamp<std::int64_t>(kMostRows / options_.search.width(), 1, options.batch);
}

void Predictor::refresh() {
  for (Network& network : networks_) network.refresh();
}

const text::Tokeniser& Predictor::target_tokeniser() const { return target_of(codec()); }

Query Predictor::parse(const std::string& line, const std::string& prefix,
                       std::uint64_t key) const {
  const Codec& codec = this->codec();
  if (reading().task != Task::Generate && !prefix.empty())
    throw UserError("--prefix is for a model that generates, and this one gives labels");
  text::Record record = text::parse_record(line, std::max<std::size_t>(codec.fields.size() - 1, 1));
  Query query{.texts = std::move(record.fields), .key = key};
  if (record.fault != text::kEmptySide) query.fault = record.fault;
  std::string start = text::repair(prefix);
  if (codec.fields.size() == 1) {
    query.texts[0] = fmt::format("{} {}", text::trim(start), text::trim(query.texts[0]));
    if (text::is_blank(start)) query.texts[0].erase(0, 1);
  } else {
    query.texts.insert(query.texts.begin() + static_cast<int>(*codec.target()), std::move(start));
  }
  return query;
}

bool Predictor::read_texts(Job& job) const {
  const auto refuse = [&](const std::string& fault) {
    job.answer->warning = "it has " + fault + ", so its answer is empty";
    return false;
  };
  if (!job.query->fault.empty()) return refuse(job.query->fault);
  const Codec& codec = this->codec();
  std::vector<std::string> texts = job.query->texts;
  const std::string prefix = std::exchange(texts[*codec.target()], {});
  const std::int64_t blanks = std::ranges::count_if(texts, text::is_blank);
  if (blanks > 1)
    return blanks < std::ssize(texts) && refuse("an empty input (tabs separate inputs)");

  for (const Network& network : networks_) {
    Encoded encoded = network.codec().encode(texts);
    if (!encoded.fault.empty()) return refuse(encoded.fault);
    job.examples.push_back(std::move(encoded.example));
  }
  if (const std::optional<std::size_t> source = codec.source()) {
    job.answer->source_tokens = codec.tokeniser(codec.fields[*source]).pieces(texts[*source]);
    job.length = std::ssize(job.answer->source_tokens);
  }
  job.request = {target_tokeniser().encode(prefix), 0, job.query->key};
  return std::ssize(job.request.prefix) <= codec.limit() ||
         refuse(fmt::format("a prefix of more than {} tokens", codec.limit()));
}

void Predictor::read_ids(Job& job) const {
  Example example = job.query->ids;
  job.request = {std::exchange(example[*codec().target()], {}), 0, job.query->key};
  if (const std::optional<std::size_t> source = codec().source())
    job.length = std::ssize(example[*source]);
  job.examples.assign(networks_.size(), example);
}

// Returns whether there is anything to compute.
bool Predictor::prepare(Job& job) const {
  if (!job.query->ids.empty()) {
    read_ids(job);
  } else if (!read_texts(job)) {
    return false;
  }
  search::Request& request = job.request;
  const TargetLengths& seen = reading().target_lengths;
  const auto expected = std::llround(seen.per_source_token * static_cast<double>(job.length));
  const auto limit = std::max<std::int64_t>(
      std::max<std::int64_t>(seen.longest, 2 * expected) + std::ssize(request.prefix),
      options_.search.min_length);
  request.max_length = options_.max_length > 0 ? options_.max_length : static_cast<int>(limit);
  if (std::ssize(request.prefix) > request.max_length) {
    job.answer->cut = true;
    job.answer->warning =
        fmt::format("its prefix was cut to the --max-length of {}", request.max_length);
  }
  return true;
}

std::vector<Answer> Predictor::answer(std::span<const Query> queries, const Poll& poll) {
  std::vector<Answer> answers(queries.size());
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    if (Job job{&queries[i], &answers[i]}; prepare(job)) jobs.push_back(std::move(job));
  }
  std::ranges::stable_sort(jobs, {}, &Job::length);
  for (std::span<const Job> rest = jobs; !rest.empty();) {
    const auto batch = rest.first(std::min(options_.batch, std::ssize(rest)));
    compute(batch, poll);
    rest = rest.subspan(batch.size());
  }
  for (Answer& answer : answers) {
    answer.computed = !answer.predictions.empty();
    if (!answer.computed) answer.predictions.emplace_back();
  }
  return answers;
}

void Predictor::compute_halves(std::span<const Job> jobs, const Poll& poll) {
  compute(jobs.first(jobs.size() / 2), poll);
  compute(jobs.subspan(jobs.size() / 2), poll);
}

// A line may be too long for the memory, or for a table of the model's, such as one of positions.
// Its neighbours must not suffer, and an output that outgrows such a table ends there.
void Predictor::compute(std::span<const Job> jobs, const Poll& poll) {
  if (poll) poll();
  if (jobs.size() > 1 && std::ssize(jobs) * jobs.back().length > kMostTokensAtOnce)
    return compute_halves(jobs, poll);
  try {
    steps_done_ = 0;
    reading().task == Task::Generate ? generate(jobs, poll) : label(jobs);
  } catch (const TooLarge& error) {
    if (jobs.size() > 1) return compute_halves(jobs, poll);
    jobs[0].answer->warning = fmt::format("its answer is empty: {}", error.what());
  } catch (const OutsideTable& error) {
    if (jobs.size() > 1) {
      compute_halves(jobs, poll);
    } else if (steps_done_ == 0) {
      jobs[0].answer->warning = fmt::format("its answer is empty: {}", error.what());
    } else {
      Job shorter = jobs[0];
      shorter.request.max_length = steps_done_ - 1;
      compute(std::span(&shorter, 1), poll);
      if (shorter.answer->cut)
        shorter.answer->warning = fmt::format("its answer ends early: {}", error.what());
    }
  }
}

void Predictor::start(std::span<const Job> jobs, int width, int steps) {
  for (std::size_t n = 0; n < networks_.size(); ++n) {
    std::vector<Example> examples;
    for (const Job& job : jobs) examples.push_back(job.examples[n]);
    networks_[n].start(examples, width, steps);
  }
}

std::span<const float> Predictor::log_probabilities(std::int64_t row, std::int64_t position) {
  const std::span<const float> first = networks_[0].log_probabilities(row, position);
  if (networks_.size() == 1) return first;
  averaged_.assign(first.begin(), first.end());
  for (std::size_t n = 1; n < networks_.size(); ++n) {
    const std::span<const float> next = networks_[n].log_probabilities(row, position);
    for (std::size_t i = 0; i < next.size(); ++i) {
      const float top = std::max(averaged_[i], next[i]);
      const float other = std::min(averaged_[i], next[i]);
      averaged_[i] = std::isinf(other) ? top : top + std::log1p(std::exp(other - top));
    }
  }
  const float log_count = std::log(static_cast<float>(networks_.size()));
  for (float& value : averaged_) value -= log_count;
  return averaged_;
}

void Predictor::generate(std::span<const Job> jobs, const Poll& poll) {
  std::vector<search::Request> requests;
  for (const Job& job : jobs) requests.push_back(job.request);
  const int longest = std::ranges::max(requests, {}, &search::Request::max_length).max_length;
  start(jobs, options_.search.width(), longest + 1);
  search::Decoder decoder{[&](std::int64_t position, auto parents, auto previous) {
                            if (poll) poll();
                            for (Network& network : networks_)
                              network.step(position, parents, previous);
                            ++steps_done_;
                          },
                          [&](std::int32_t row) -> search::Distribution {
                            if (networks_.size() > 1) return {log_probabilities(row, 0)};
                            return {log_probabilities(row, 0), networks_[0].peaks(row)};
                          },
                          [&](std::int64_t example, std::int64_t position) {
                            for (Network& network : networks_) network.retire(example, position);
                          },
                          [&](std::int64_t example, std::int32_t rows) {
                            for (Network& network : networks_) network.use_beams(example, rows);
                          }};
  if (networks_.size() == 1 && networks_[0].has_shortlist())
    decoder.shortlist = [&](std::int32_t row) { return networks_[0].shortlist(row); };
  const auto results = search::run(decoder, requests, options_.search);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    Answer& answer = *jobs[i].answer;
    for (const auto& hypothesis : results[i])
      answer.predictions.push_back(present(hypothesis, jobs[i]));
    if (results[i].empty()) {
      answer.warning = "the model gives no allowed output any probability";
    } else if (results[i][0].cut && !std::exchange(answer.cut, true)) {
      answer.warning =
          fmt::format("its answer is cut at the --max-length of {} tokens", requests[i].max_length);
    }
  }
}

// A classifier's predictions are its likeliest labels; a tagger has one, of the likeliest tags.
void Predictor::label(std::span<const Job> jobs) {
  start(jobs, 1, 0);
  const Codec& codec = this->codec();
  const std::optional<int> length = codec.fields[*codec.target()].length;
  for (std::int32_t row = 0; row < std::ssize(jobs); ++row) {
    const BatchShape shape = batch_shape(codec.fields, std::span(jobs[row].examples).first(1));
    std::vector<search::Hypothesis> best(
        length ? 1 : std::min<std::int64_t>(options_.search.n_best, target_tokeniser().size()));
    for (std::int64_t position = 0; position < (length ? shape.longest(*length) : 1); ++position) {
      const std::span<const float> scores = log_probabilities(row, position);
      text::Ids ranked(scores.size());
      std::iota(ranked.begin(), ranked.end(), 0);
      std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(best), std::greater<>(),
                                [&](text::Id id) { return scores[id]; });
      for (std::size_t i = 0; i < best.size(); ++i) {
        best[i].ids.push_back(ranked[i]);
        best[i].score = best[i].log_probability += scores[ranked[i]];
        best[i].rows = {row};
      }
    }
    for (const auto& hypothesis : best) {
      jobs[row].answer->predictions.push_back(present(hypothesis, jobs[row]));
    }
  }
}

Prediction Predictor::present(const search::Hypothesis& hypothesis, const Job& job) const {
  const text::Tokeniser& tokeniser = target_tokeniser();
  Prediction prediction{.log_probability = hypothesis.log_probability,
                        .score = hypothesis.score,
                        .watched = networks_[0].watched(hypothesis.rows),
                        .ids = hypothesis.ids};
  if (!job.query->ids.empty()) return prediction;
  // A prefix keeps its own spelling, even where the vocabulary lacks it.
  const std::vector<std::string> forced = tokeniser.pieces(job.query->texts[*codec().target()]);
  const std::vector<std::string>& source = job.answer->source_tokens;
  for (std::size_t t = 0; t < hypothesis.ids.size(); ++t) {
    if (t < job.request.prefix.size()) {
      prediction.tokens.push_back(forced[t]);
    } else if (options_.replace_unknown && hypothesis.ids[t] == text::kUnknown) {
      const Array& weights = prediction.watched.at(*networks_[0].alignment()).arrays[t];
      prediction.tokens.push_back(source[most_attended(weights, source.size())]);
    } else {
      prediction.tokens.push_back(tokeniser.piece(hypothesis.ids[t]));
    }
  }
  prediction.text = tokeniser.join(prediction.tokens);
  return prediction;
}

}  // namespace heed::runtime
