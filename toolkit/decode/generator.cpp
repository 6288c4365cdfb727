// Lends each caller a pool of threads, batches its prompts by length, and searches.
#include "toolkit/decode/generator.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include "toolkit/decode/in_parts.h"

namespace heed::toolkit {
namespace {

// Bounds the memory of wide beams; no answer depends on the batch.
constexpr int kMostRows = 4096;

// The source position with the most weight, summed over any heads.
std::size_t most_attended(const runtime::Tensor& weights, std::size_t positions) {
  const std::int64_t heads = weights.size() / weights.shape[0];
  std::vector<double> totals(std::min<std::size_t>(positions, weights.shape[0]));
  for (std::int64_t s = 0; s < std::ssize(totals); ++s) {
    const auto first = weights.doubles().begin() + s * heads;
    totals[s] = std::accumulate(first, first + heads, 0.0);
  }
  return std::ranges::max_element(totals) - totals.begin();
}

struct Job {
  const Prompt* prompt = nullptr;
  Generated* result = nullptr;
  search::Request request;
};

Job make_job(const Prompt& prompt, Generated& result, const TargetLengths& seen,
             const PredictOptions& options) {
  const std::int64_t forced = std::ssize(prompt.prefix);
  const auto expected =
      std::llround(seen.per_source_token * static_cast<double>(prompt.source_length));
  const auto usual = std::max<std::int64_t>(
      std::max<std::int64_t>(seen.longest, 2 * expected) + forced, options.search.min_length);
  const int limit = options.max_length > 0 ? options.max_length : static_cast<int>(usual);
  if (forced > limit) {
    result.cut = true;
    result.warning = fmt::format("its prefix was cut to the --max-length of {}", limit);
  }
  return {&prompt, &result, {prompt.prefix, limit, prompt.key}};
}

// One call's work on its batches.
class BatchSearch {
 public:
  BatchSearch(std::span<const Generator::Model> models, std::span<DecodingStep> steps,
              const PredictOptions& options, std::optional<std::string> alignment, const Poll& poll)
      : models_(models),
        steps_(steps),
        options_(options),
        alignment_(std::move(alignment)),
        poll_(poll) {}

  void run(std::span<const Job> jobs);

 private:
  void compute(std::span<const Job> jobs);
  void start(std::span<const Job> jobs, int width, int steps);
  void generate(std::span<const Job> jobs);
  void label(std::span<const Job> jobs);
  std::span<const float> log_probabilities(std::int64_t row, std::int64_t position);
  void add_candidate(const search::Hypothesis& hypothesis, const Job& job) const;

  std::span<const Generator::Model> models_;
  std::span<DecodingStep> steps_;
  const PredictOptions& options_;
  std::optional<std::string> alignment_;
  const Poll& poll_;
  std::vector<float> averaged_;
  int steps_done_ = 0;  // Of the latest batch.
};

void BatchSearch::run(std::span<const Job> jobs) {
  const auto fail = [&](const Job& job, const UserError& error, bool too_large) {
    if (too_large || steps_done_ == 0) {
      job.result->warning = fmt::format("its answer is empty: {}", error.what());
      return;
    }
    // An output that outgrows one of the model's tables ends there.
    Job shorter = job;
    shorter.request.max_length = steps_done_ - 1;
    run(std::span(&shorter, 1));
    if (job.result->cut)
      job.result->warning = fmt::format("its answer ends early: {}", error.what());
  };
  in_parts(
      jobs, [](const Job& job) { return job.prompt->source_length; },
      [&](std::span<const Job> part) { compute(part); }, fail);
}

void BatchSearch::compute(std::span<const Job> jobs) {
  if (poll_) poll_();
  steps_done_ = 0;
  models_[0].task == frontend::Task::Generate ? generate(jobs) : label(jobs);
}

void BatchSearch::start(std::span<const Job> jobs, int width, int steps) {
  for (std::size_t n = 0; n < steps_.size(); ++n) {
    std::vector<Example> examples;
    for (const Job& job : jobs) examples.push_back(job.prompt->examples[n]);
    steps_[n].start(pad(models_[n].fields, examples), width, steps);
  }
}

std::span<const float> BatchSearch::log_probabilities(std::int64_t row, std::int64_t position) {
  const std::span<const float> first = steps_[0].log_probabilities(row, position);
  if (steps_.size() == 1) return first;
  averaged_.assign(first.begin(), first.end());
  for (std::size_t n = 1; n < steps_.size(); ++n) {
    const std::span<const float> next = steps_[n].log_probabilities(row, position);
    for (std::size_t i = 0; i < next.size(); ++i) {
      const float top = std::max(averaged_[i], next[i]);
      const float other = std::min(averaged_[i], next[i]);
      averaged_[i] = std::isinf(other) ? top : top + std::log1p(std::exp(other - top));
    }
  }
  const float log_count = std::log(static_cast<float>(steps_.size()));
  for (float& value : averaged_) value -= log_count;
  return averaged_;
}

void BatchSearch::generate(std::span<const Job> jobs) {
  std::vector<search::Request> requests;
  for (const Job& job : jobs) requests.push_back(job.request);
  const int longest = std::ranges::max(requests, {}, &search::Request::max_length).max_length;
  start(jobs, options_.search.width(), longest + 1);

  search::Decoder decoder{.step =
                              [&](std::int64_t position, auto parents, auto previous) {
                                if (poll_) poll_();
                                for (DecodingStep& each : steps_)
                                  each.step(position, parents, previous);
                                ++steps_done_;
                              },
                          .next = [&](std::int32_t row) -> search::Distribution {
                            if (steps_.size() > 1) return {log_probabilities(row, 0)};
                            return {log_probabilities(row, 0), steps_[0].peaks(row)};
                          },
                          .retire =
                              [&](std::int64_t example, std::int64_t position) {
                                for (DecodingStep& each : steps_) each.retire(example, position);
                              },
                          .use_rows =
                              [&](std::int64_t example, std::int32_t rows) {
                                for (DecodingStep& each : steps_) each.use_beams(example, rows);
                              }};
  if (steps_.size() == 1 && steps_[0].has_shortlist())
    decoder.shortlist = [&](std::int32_t row) { return steps_[0].shortlist(row); };

  const auto results = search::run(decoder, requests, options_.search);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    Generated& result = *jobs[i].result;
    for (const auto& hypothesis : results[i]) add_candidate(hypothesis, jobs[i]);
    if (results[i].empty()) {
      result.warning = "the model gives no allowed output any probability";
    } else if (results[i][0].cut && !std::exchange(result.cut, true)) {
      result.warning =
          fmt::format("its answer is cut at the --max-length of {} tokens", requests[i].max_length);
    }
  }
}

// A classifier's candidates are its likeliest labels; a tagger has one, of the likeliest tags.
void BatchSearch::label(std::span<const Job> jobs) {
  start(jobs, 1, 0);
  const Fields& fields = models_[0].fields;
  const std::optional<int> length = fields[*target_field(fields)].length;
  for (std::int32_t row = 0; row < std::ssize(jobs); ++row) {
    std::vector<search::Hypothesis> best;
    for (std::int64_t position = 0;
         position < (length ? steps_[0].shape().lengths[*length][row] : 1); ++position) {
      const std::span<const float> scores = log_probabilities(row, position);
      best.resize(length ? 1 : std::min<std::size_t>(options_.search.n_best, scores.size()));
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
    for (const auto& hypothesis : best) add_candidate(hypothesis, jobs[row]);
  }
}

void BatchSearch::add_candidate(const search::Hypothesis& hypothesis, const Job& job) const {
  Candidate candidate{hypothesis.ids, hypothesis.log_probability, hypothesis.score,
                      steps_[0].watched(hypothesis.rows)};
  for (std::size_t t = 0; options_.replace_unknown && t < candidate.ids.size(); ++t)
    candidate.attended.push_back(
        most_attended(candidate.watched.at(*alignment_).arrays[t], job.prompt->source_length));
  job.result->candidates.push_back(std::move(candidate));
}

}  // namespace

std::optional<std::string> find_alignment(const ir::Graph& graph, const Fields& fields) {
  const std::optional<std::size_t> source = source_field(fields);
  std::optional<std::string> found;
  for (const ir::Output& output : graph.outputs) {
    const ir::Rows rows = graph[output.value].type.rows;
    if (!source || !graph.stepped || !rows.has(*graph.stepped) ||
        output.port.role != ir::Port::Role::Watch)
      continue;
    const auto others = (rows - ir::Rows{*graph.stepped}).list();
    if (others.size() == 1 && graph.indices[others[0]].length == fields[*source].length)
      found = output.port.name;
  }
  return found;
}

const DecodingProgram& Generator::program(std::size_t model, const Watching& watching) {
  const std::scoped_lock lock(building_);
  const std::pair key(model, model == 0 ? watching : Watching{});
  if (!programs_.contains(key)) programs_.emplace(key, models_[model].build(key.second));
  return programs_.at(key);
}

std::vector<DecodingStep>& Generator::steps_for(Worker& worker, const Watching& watching) {
  std::vector<DecodingStep>& steps = worker.steps[watching];
  steps.reserve(models_.size());
  for (std::size_t model = steps.size(); model < models_.size(); ++model)
    steps.emplace_back(program(model, watching), worker.pool, models_[model].weights);
  for (DecodingStep& step : steps) step.prepare();
  return steps;
}

std::vector<Generated> Generator::generate(std::span<const Prompt> prompts, PredictOptions options,
                                           Watching watching, const Poll& poll) {
  if (options.replace_unknown && watching == Watching{}) watching.kind = Watching::Kind::Alignment;
  std::optional<std::string> alignment =
      find_alignment(program(0, watching).graph, models_[0].fields);
  if (options.replace_unknown && !alignment)
    throw UserError("--replace-unknown needs a `watch` on attention weights over the source");
  if (options.max_length > 0 && options.search.min_length > options.max_length)
    throw UserError("--min-length is above --max-length");
  if (!options.search.sample)
    options.search.beam = std::max(options.search.beam, options.search.n_best);
  const auto batch = std::clamp<std::int64_t>(kMostRows / options.search.width(), 1, options.batch);

  std::vector<Generated> results(prompts.size());
  std::vector<Job> jobs;
  jobs.reserve(prompts.size());
  for (std::size_t i = 0; i < prompts.size(); ++i)
    jobs.push_back(make_job(prompts[i], results[i], models_[0].target_lengths, options));
  std::ranges::stable_sort(jobs, {}, [](const Job& job) { return job.prompt->source_length; });

  runtime::Pool<Worker>::Loan worker(workers_, threads_);
  BatchSearch search(models_, steps_for(*worker, watching), options, std::move(alignment), poll);
  for (std::span<const Job> rest = jobs; !rest.empty();) {
    const auto part = rest.first(std::min(batch, std::ssize(rest)));
    search.run(part);
    rest = rest.subspan(part.size());
  }
  return results;
}

}  // namespace heed::toolkit
