// The training loop. All that decides its course is in Progress and the blocks, so that a run that
// is stopped after any step, and restored, goes on bit for bit. Every rank runs it, and decides
// only from what all have been told, so they take the same course.
#include "toolkit/train/loop.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "toolkit/train/broadcast.h"

namespace heed::runtime {
namespace {

constexpr std::int64_t kMaxSkippedInARow = 5;

// When the user sets no limit.
constexpr std::int64_t kPatience = 3;
constexpr std::int64_t kEpochsWithValidation = 100;
constexpr std::int64_t kEpochsWithoutValidation = 10;

bool unlimited(const TrainOptions& options) { return options.epochs == 0 && options.steps == 0; }

std::int64_t classes_of(const Codec& codec) {
  return codec.target() ? codec.tokeniser(codec.fields[*codec.target()]).size() : 0;
}

bool is_multiple(std::int64_t steps, std::int64_t period) {
  return period > 0 && steps % period == 0;
}

}  // namespace

Loop::Loop(const Run& run, const TrainingData& data, const TrainOptions& options, Engine& engine,
           const Monitor& monitor, Cluster& cluster)
    : run_(run),
      data_(data),
      options_(options),
      engine_(engine),
      monitor_(monitor),
      cluster_(cluster),
      epochs_(!unlimited(options)  ? options.epochs
              : data.valid.empty() ? kEpochsWithoutValidation
                                   : kEpochsWithValidation),
      patience_(options.patience.value_or(unlimited(options) ? kPatience : 0)),
      judge_(std::ssize(data.valid), classes_of(run.codec)),
      training_(run, options, engine, cluster),
      best_(training_.weights().parameters()) {}

void Loop::initialise(const Init& init) {
  Weights& weights = training_.weights();
  weights.initialise(options_.seed);
  init.load(weights, run_.codec.tokenisers, monitor_.note);
  if (options_.average > 0) training_.model().assign(weights);
}

void Loop::restore() {
  progress_ = load_checkpoint(options_.out, blocks());
  monitor_.note(fmt::format("resuming after step {}", progress_.steps));
}

void Loop::share_start() {
  progress_ = cluster_.gather(progress_)[0];
  for (const auto& [name, block] : training_.state()) {
    // Before the first step, the moments are zero everywhere.
    if (progress_.steps > 0 || block == &training_.weights() || block == &training_.model())
      share_block(cluster_, *block);
  }
}

Blocks Loop::blocks() {
  Blocks all = training_.state();
  if (!data_.valid.empty()) all["best"] = &best_;
  return all;
}

// The model follows from the checkpoint, so a crash between the two loses nothing.
void Loop::save() {
  if (std::exchange(saved_, true)) return;
  training_.complete_state();
  if (!cluster_.leads()) return;
  const Weights& model = progress_.best_step > 0 ? best_ : training_.model();
  if (replacing_) {
    save_run(options_.out, run_, &model);
    history_->open();
  }
  history_->sync();
  save_checkpoint(options_.out, run_, blocks(), progress_);
  if (!std::exchange(replacing_, false)) save_model(options_.out, run_, model);
  saved_at_ = Clock::now();
}

bool Loop::finished() const {
  const auto reached = [](std::int64_t count, std::int64_t limit) {
    return limit > 0 && count >= limit;
  };
  const bool blind = unlimited(options_) && judge_.tells_nothing(progress_.lowest_loss);
  return reached(progress_.epoch, blind ? kEpochsWithoutValidation : epochs_) ||
         reached(progress_.steps, options_.steps) || reached(progress_.stalls, patience_);
}

// A constant may decide the program's very shape, so each new value is compiled in.
void Loop::follow_ramps() {
  const bool moved = std::ranges::any_of(options_.ramps, [&](const Ramp& ramp) {
    return ramp.setting(progress_.epoch) != ramp.setting(compiled_epoch_);
  });
  if (!moved) return;
  compiled_epoch_ = progress_.epoch;
  use(TrainingStep::compile(training_graph(run_, options_, compiled_epoch_), engine_,
                            data_.train.longest()));
}

void Loop::plan_epoch() {
  Random order("order", {options_.seed, static_cast<std::uint64_t>(progress_.epoch)});
  plan_ = plan_batches(data_.train, run_.codec.fields, options_.batch, &order);
}

std::vector<Batch> Loop::next_batches() {
  std::vector<Batch> batches;
  while (std::ssize(batches) < options_.accumulate && progress_.batch < std::ssize(plan_)) {
    Random dropout("dropout",
                   {options_.seed, static_cast<std::uint64_t>(progress_.steps), batches.size()});
    batches.push_back({data_.train.gather(plan_[progress_.batch++]), dropout.bits()});
  }
  return batches;
}

void Loop::step() {
  follow_ramps();
  const Clock::time_point start = Clock::now();
  const std::chrono::duration<double> waited_before = cluster_.waited();
  if (progress_.batch == 0 || plan_.empty()) plan_epoch();
  const std::vector<Batch> batches = next_batches();

  // Every epoch has the same lengths, and so the same number of batches.
  std::int64_t total = epochs_ * ir::ceil_div(std::ssize(plan_), options_.accumulate);
  if (total == 0 || (options_.steps > 0 && options_.steps < total)) total = options_.steps;
  ++progress_.steps;
  saved_ = false;
  rate_ = options_.schedule.rate(progress_.steps, total) * progress_.rate_factor;
  const StepResult result = training_.step(batches, rate_, progress_.steps - progress_.skipped);
  timed_tokens_ += result.tokens;
  const std::chrono::duration<double> taken = Clock::now() - start;
  timed_ += taken;
  waited_ += cluster_.waited() - waited_before;

  if (result.applied) {
    progress_.skipped_in_a_row = 0;
    const double loss = result.loss / static_cast<double>(result.tokens);
    if (progress_.first_loss == 0) progress_.first_loss = loss;
    progress_.loss += result.loss;
    progress_.tokens += result.tokens;
    record(StepRecord{progress_.steps, progress_.epoch + 1, loss, result.tokens, rate_,
                      taken.count()});
    return;
  }
  ++progress_.skipped;
  monitor_.note.warn(fmt::format("step {}: the gradient is not finite, so the update is skipped",
                                 progress_.steps));
  // A run that is too short for several failures must not end as if it had trained.
  if (++progress_.skipped_in_a_row >= std::min(kMaxSkippedInARow, total)) {
    // Only the leader's words are printed.
    const std::string cause =
        cluster_.leads()
            ? training_.explain(batches, training_graph(run_, options_, compiled_epoch_))
            : "";
    throw std::runtime_error(
        fmt::format("training stopped: {} steps in a row had a non-finite gradient; {}",
                    progress_.skipped_in_a_row, cause));
  }
}

Validation Loop::validate() {
  training_.complete_model();
  if (!scorer_) scorer_.emplace(run_, training_.model(), engine_);
  scorer_->refresh();
  if (options_.metric != Metric::Perplexity && !predictor_) {
    std::vector<Network> networks;
    networks.emplace_back(run_, training_.model(), engine_);
    predictor_.emplace(std::move(networks), PredictOptions{});
  }
  if (predictor_) predictor_->refresh();
  const auto start = [&](int rank) {
    return data_.valid.begin() + std::ssize(data_.valid) * rank / cluster_.size();
  };
  const Evaluation own =
      evaluate({start(cluster_.rank()), start(cluster_.rank() + 1)}, run_.codec, *scorer_,
               predictor_ ? &*predictor_ : nullptr, options_.batch, data_.bleu_tokens);
  if (own.unscored > 0 && progress_.validated_step == 0) {
    monitor_.note.warn(
        fmt::format("warning: validation leaves out {} examples; `heed score` says which and why",
                    own.unscored));
  }
  Score score;
  text::Metrics metrics;
  for (const Quality& quality : cluster_.gather(own.overall)) {
    score += quality.score;
    metrics += quality.metrics;
  }
  const Validation validation{score.mean(), options_.metric == Metric::Bleu ? metrics.bleu()
                                            : options_.metric == Metric::Chrf
                                                ? metrics.chrf()
                                                : metrics.exact_match()};
  // Another machine's `exp` may round differently.
  return cluster_.gather(validation)[0];
}

bool Loop::keep_if_best(const Validation& validation) {
  const bool best = judge_.is_best(validation, progress_);
  record(ValidationRecord{progress_.steps, validation, best});
  progress_.validated_step = progress_.steps;
  saved_ = false;
  if (!best) return false;
  if (judge_.tells_nothing(validation.loss) && progress_.best_step == 0) {
    monitor_.note.warn(
        "warning: the validation loss is 0, so it cannot tell models apart, and the latest is "
        "kept; validation runs without dropout");
  }
  if (cluster_.leads()) best_.assign(training_.model());
  progress_.best_step = progress_.steps;
  progress_.best_loss = validation.loss;
  progress_.best_metric = validation.metric;
  return true;
}

void Loop::count(const Validation& validation) {
  judge_.count(validation, progress_);
  const Schedule& schedule = options_.schedule;
  if (schedule.kind == Schedule::Kind::Plateau && progress_.stalls > 0 &&
      is_multiple(progress_.stalls, schedule.plateau_patience)) {
    progress_.rate_factor *= schedule.plateau_factor;
  }
}

Status Loop::status() const {
  const bool between_epochs = progress_.batch == 0;
  return {
      .epoch = progress_.epoch + (between_epochs ? 0 : 1),
      .epoch_share = between_epochs || plan_.empty()
                         ? 1
                         : static_cast<double>(progress_.batch) / static_cast<double>(plan_.size()),
      .steps = progress_.steps,
      .skipped = progress_.skipped,
      .train_loss = progress_.tokens > 0 ? progress_.loss / static_cast<double>(progress_.tokens)
                                         : progress_.reported_loss,
      .rate = rate_,
      .tokens_per_second =
          timed_tokens_ > 0 ? static_cast<double>(timed_tokens_) / timed_.count() : 0,
      .waiting_share = timed_tokens_ > 0 ? waited_ / timed_ : 0,
      .best_step = progress_.best_step > 0 ? progress_.best_step : progress_.steps,
      .has_perplexity = run_.codec.target().has_value()};
}

// Validates and reports if that is due. Returns whether the model improved.
bool Loop::between_steps() {
  const bool epoch_ends = progress_.batch == std::ssize(plan_);
  if (epoch_ends) {
    ++progress_.epoch;
    progress_.batch = 0;
  }
  monitor_.stepped(status());
  // Weights that no update has changed are not judged again.
  const bool due =
      !data_.valid.empty() && progress_.tokens > 0 &&
      (options_.valid_every > 0 ? is_multiple(progress_.steps, options_.valid_every) : epoch_ends);
  if (!due && !epoch_ends) return false;

  const std::optional<Validation> validation = due ? std::optional(validate()) : std::nullopt;
  Status report = status();
  report.validation = validation;
  judge_.require_no_divergence(report, progress_);
  const bool improved = validation && keep_if_best(*validation);
  if (validation) count(*validation);
  report.best_step = status().best_step;
  progress_.reported_loss = report.train_loss;
  progress_.loss = 0;
  progress_.tokens = 0;
  monitor_.reported(report);
  return improved && std::isfinite(validation->loss);
}

Outcome Loop::run(bool replacing) {
  replacing_ = replacing;
  if (cluster_.leads()) history_.emplace(options_, progress_.steps, data_, monitor_.note);
  if (history_ && !replacing) history_->open();
  if (progress_.may_lack_best) validate_last_step();
  monitor_.started();
  saved_at_ = Clock::now();
  while (!finished()) {
    step();
    const bool improved = between_steps();
    const bool interrupted = cluster_.any(monitor_.interrupted());
    const std::chrono::duration<double> unsaved = Clock::now() - saved_at_;
    const bool due = is_multiple(progress_.steps, options_.save_every) ||
                     unsaved.count() >= options_.save_seconds;
    if (cluster_.any(cluster_.leads() && due) || improved || interrupted) {
      judge_.require_no_divergence(status(), progress_);
      if (interrupted || !judge_.is_ruined(status().train_loss, progress_)) save();
    }
    if (interrupted) return {status(), true};
  }
  if (patience_ > 0 && progress_.stalls >= patience_) {
    monitor_.note(
        fmt::format("stopping: {} validations in a row brought no improvement", progress_.stalls));
  }
  return close();
}

// Between the regular validations, this may find a better model, but does not change the course.
void Loop::validate_last_step() {
  Status report = status();
  if (!data_.valid.empty() && progress_.validated_step != progress_.steps)
    report.validation = validate();
  judge_.require_no_divergence(report, progress_);
  if (report.validation) keep_if_best(*report.validation);
}

Outcome Loop::close() {
  validate_last_step();
  if (judge_.is_ruined(status().train_loss, progress_))
    throw divergence(status().train_loss, progress_);
  const bool sound = std::isfinite(progress_.best_loss);
  if (sound || !cluster_.any(replacing_)) save();
  if (!sound) {
    throw std::runtime_error(
        "training diverged, or the validation text holds an example that the model cannot compute: "
        "no validation had a finite loss");
  }
  Status last = status();
  if (progress_.best_step > 0) last.validation = {progress_.best_loss, progress_.best_metric};
  return {last};
}

}  // namespace heed::runtime
