// What the training options mean: rates, ramps, patterns, and a run's identity.
#include "toolkit/train/options.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace heed::toolkit {
namespace {

using Json = nlohmann::json;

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
  std::vector<std::string> ramps;
  ramps.reserve(options.ramps.size());
  for (const Ramp& ramp : options.ramps)
    ramps.push_back(fmt::format("{}={}:{}:{}", ramp.name, ramp.from, ramp.to, ramp.epochs));
  std::vector<std::string> tokens(corpus.tokens.size());
  std::ranges::transform(corpus.tokens, tokens.begin(), [](text::Unit unit) { return name(unit); });
  const auto or_null = [](const auto& given) { return given ? Json(*given) : Json(); };
  const std::map<std::string, Json> values{
      {"--set", overrides},
      {"--tokens", tokens},
      {"--min-count", corpus.vocabulary.min_count},
      {"--vocab-size", corpus.vocabulary.size},
      {"--max-length", corpus.max_length},
      {"--window", corpus.train.window},
      {"--hold-out", or_null(corpus.hold_out)},
      {"--batch", options.batch.examples},
      {"--batch-tokens", options.batch.tokens},
      {"--accumulate", options.accumulate},
      {"--optimiser", OptimiserOptions::kNames[static_cast<int>(optimiser.kind)]},
      {"--beta1", optimiser.betas[0]},
      {"--beta2", optimiser.betas[1]},
      {"--epsilon", optimiser.epsilon},
      {"--momentum", optimiser.momentum},
      {"--weight-decay", or_null(optimiser.weight_decay)},
      {"--clip", optimiser.clip},
      {"--schedule", Schedule::kNames[static_cast<int>(schedule.kind)]},
      {"--lr", schedule.peak},
      {"--warmup", schedule.warmup},
      {"--plateau-factor", schedule.plateau_factor},
      {"--plateau-patience", schedule.plateau_patience},
      {"--average", options.average},
      {"--ramp", ramps},
      {"--freeze", options.freeze},
      {"--seed", options.seed},
      {"--metric", kMetricNames[static_cast<int>(options.metric)]},
      {"--bleu-tokens", options.bleu_tokens ? Json(text::name(*options.bleu_tokens)) : Json()},
  };
  std::map<std::string, std::string> texts;
  for (const auto& [flag, value] : values)
    texts[flag] = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  return texts;
}

std::optional<std::string> first_difference(const std::map<std::string, std::string>& saved,
                                            const std::map<std::string, std::string>& wanted) {
  for (const auto& [flag, value] : wanted) {
    if (!saved.contains(flag) || Json::parse(saved.at(flag)) != Json::parse(value)) return flag;
  }
  return {};
}

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

}  // namespace heed::toolkit
