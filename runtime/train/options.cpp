// What the training options mean: rates, ramps, patterns, and a run's identity.
#include "runtime/train/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>

namespace heed::runtime {
namespace {

double fraction(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

double Schedule::rate(std::int64_t step, std::int64_t total) const {
  if (step <= warmup) return peak * fraction(step, warmup);
  if (kind == Kind::InverseSqrt) return peak * std::sqrt(fraction(warmup, step));
  if (kind == Kind::Linear) return peak * fraction(total + 1 - step, total - warmup);
  return peak;
}

std::pair<std::string, std::string> Ramp::setting(std::int64_t epoch) const {
  return {name, fmt::to_string(std::lerp(from, to, std::min(1.0, fraction(epoch, epochs - 1))))};
}

void check_update(const TrainOptions& options) {
  if (options.optimiser.momentum > 0 && options.optimiser.kind != OptimiserOptions::Kind::Sgd) {
    throw UserError("--momentum is for --optimiser sgd; Adam's is --beta1");
  }
  const Schedule& schedule = options.schedule;
  if (schedule.kind == Schedule::Kind::InverseSqrt && schedule.warmup == 0) {
    throw UserError("--schedule inverse-sqrt needs --warmup, after which the rate starts to fall");
  }
  if (schedule.kind == Schedule::Kind::Linear && options.epochs == 0 && options.steps == 0) {
    throw UserError("--schedule linear needs --epochs or --steps, at which the rate reaches 0");
  }
}

std::map<std::string, std::string> recipe(const TrainOptions& options,
                                          const Assignments& overrides) {
  const CorpusOptions& corpus = options.corpus;
  const OptimiserOptions& optimiser = options.optimiser;
  const Schedule& schedule = options.schedule;
  std::string ramps;
  for (const Ramp& ramp : options.ramps) {
    ramps += fmt::format("{}={}:{}:{} ", ramp.name, ramp.from, ramp.to, ramp.epochs);
  }
  std::vector<std::string_view> tokens(corpus.tokens.size());
  std::ranges::transform(corpus.tokens, tokens.begin(), text::name);
  return {
      {"--set", fmt::to_string(overrides)},
      {"--tokens", fmt::to_string(fmt::join(tokens, ","))},
      {"--min-count", fmt::to_string(corpus.min_count)},
      {"--vocab-size", fmt::to_string(corpus.vocabulary_size)},
      {"--max-length", fmt::to_string(corpus.max_length)},
      {"--hold-out", fmt::to_string(corpus.hold_out.value_or(-1))},
      {"--batch", fmt::to_string(options.batch.examples)},
      {"--batch-tokens", fmt::to_string(options.batch.tokens)},
      {"--accumulate", fmt::to_string(options.accumulate)},
      {"--optimiser", fmt::to_string(static_cast<int>(optimiser.kind))},
      {"--betas", fmt::to_string(fmt::join(optimiser.betas, ","))},
      {"--epsilon", fmt::to_string(optimiser.epsilon)},
      {"--momentum", fmt::to_string(optimiser.momentum)},
      {"--weight-decay", fmt::to_string(optimiser.weight_decay.value_or(-1))},
      {"--clip", fmt::to_string(optimiser.clip)},
      {"--schedule", fmt::to_string(static_cast<int>(schedule.kind))},
      {"--lr", fmt::to_string(schedule.peak)},
      {"--warmup", fmt::to_string(schedule.warmup)},
      {"--plateau-factor", fmt::to_string(schedule.plateau_factor)},
      {"--plateau-patience", fmt::to_string(schedule.plateau_patience)},
      {"--average", fmt::to_string(options.average)},
      {"--ramp", ramps},
      {"--freeze", fmt::to_string(fmt::join(options.freeze, ","))},
      {"--seed", fmt::to_string(options.seed)},
      {"--metric", fmt::to_string(static_cast<int>(options.metric))},
      {"--bleu-tokens", fmt::to_string(static_cast<int>(options.bleu_tokens))},
  };
}

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

}  // namespace heed::runtime
