#include "toolkit/train/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace heed::toolkit {
namespace {

// A model that has learnt nothing gets a few lines right by luck, or a BLEU of 1. So a metric
// counts as 0 if it is below the percentage of the validation set that kLuckyLines make, clamped to
// kLuckyScores.
constexpr double kLuckyLines = 5;
constexpr std::pair kLuckyScores{2.0, 10.0};

// Guessing evenly among a million tokens costs 14 nats, so a model that is learning does not keep a
// cross-entropy above 30. The leeways multiply the limit: overfitting can raise a validation's loss
// far more, and a loss that the user defines has no known scale.
constexpr double kDivergedLoss = 30;
constexpr double kDivergedRise = 10;
constexpr double kValidationLeeway = 10;
constexpr double kOwnLossLeeway = 100;

}  // namespace

std::runtime_error divergence(double loss, const Progress& progress) {
  return std::runtime_error(fmt::format(
      "training diverged: the loss rose from {:.4g} to {:.4g} by step {}; lower --lr, or add "
      "--warmup or --clip",
      progress.first_loss, loss, progress.steps));
}

bool Judge::is_best(const Validation& validation, const Progress& progress) const {
  if (progress.best_step == 0 || std::isnan(progress.best_loss)) return true;
  if (tells_nothing(validation.loss) && tells_nothing(progress.best_loss)) return true;
  const double luck = std::clamp(100 * kLuckyLines / static_cast<double>(lines_),
                                 kLuckyScores.first, kLuckyScores.second);
  const auto rank = [&](double metric, double loss) {
    return std::pair(metric < luck ? 0 : metric, -loss);
  };
  return rank(validation.metric, validation.loss) > rank(progress.best_metric, progress.best_loss);
}

void Judge::count(const Validation& validation, Progress& progress) const {
  const bool improves = validation.loss < progress.lowest_loss ||
                        validation.metric > progress.highest_metric ||
                        tells_nothing(validation.loss);
  progress.stalls = improves ? 0 : progress.stalls + 1;
  progress.lowest_loss = std::fmin(progress.lowest_loss, validation.loss);
  progress.highest_metric = std::max(progress.highest_metric, validation.metric);
}

void Judge::require_no_divergence(const Status& report, const Progress& progress) const {
  const double limit = std::max(kDivergedLoss, kDivergedRise * std::abs(progress.first_loss)) *
                       (classes_ > 0 ? 1 : kOwnLossLeeway);
  const double valid = report.validation ? report.validation->loss : 0;
  // One bad example can make a validation infinite, which is no reason to stop.
  const bool by_validation = std::isfinite(valid) && valid > kValidationLeeway * limit;
  if (progress.first_loss == 0 || (report.train_loss <= limit && !by_validation)) return;
  throw divergence(report.train_loss > limit ? report.train_loss : valid, progress);
}

bool Judge::is_ruined(double train_loss, const Progress& progress) const {
  const double limit = 2 * std::max({progress.first_loss, std::log(classes_), 1.0});
  return classes_ > 0 && train_loss > limit &&
         (progress.best_step == 0 || progress.best_loss > limit);
}

}  // namespace heed::toolkit
