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

namespace heed::toolkit {
namespace {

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

std::unique_ptr<TrainingProgram> program_for_epoch(const Run& run, const TrainOptions& options,
                                                   driver::Engine& engine, std::int64_t epoch) {
  driver::Spec spec = run.spec;
  for (const Ramp& ramp : options.ramps) spec.settings.overrides.push_back(ramp.setting(epoch));
  const frontend::Model model = options.ramps.empty() ? run.model : spec.check();
  const auto same = [](const auto& a, const auto& b) {
    return a.name == b.name && a.shape == b.shape && a.frozen == b.frozen;
  };
  if (!std::ranges::equal(model.interface().parameters, run.interface().parameters, same))
    throw UserError("--ramp may not change the model's parameters");
  return std::make_unique<TrainingProgram>(model, options, engine);
}

Loop::Loop(const Run& run, const TrainingData& data, const TrainOptions& options,
           driver::Engine& engine, const Monitor& monitor, Cluster& cluster)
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
      training_(run.spec, run.model, options, engine, cluster),
      best_(driver::trained(training_.weights().parameters())),
      validator_({run, training_.model()}, engine) {}

void Loop::initialise(const Init& init) {
  ParameterBlock& weights = training_.weights();
  weights.initialise(options_.seed);
  init.load(weights, run_.codec.tokenisers, monitor_.note);
  if (ParameterBlock* average = training_.average()) average->load(weights.host_tensors());
}

void Loop::restore() {
  const Checkpoint checkpoint = load_checkpoint(options_.out);
  progress_ = checkpoint.progress;
  for (const auto& [name, block] : blocks())
    block->load(saved_values(block->parameters(), checkpoint.file, name + "."));
  monitor_.note(fmt::format("resuming after step {}", progress_.steps));
}

void Loop::share_start() {
  progress_ = cluster_.gather(progress_)[0];
  for (const auto& [name, block] : training_.state()) {
    // Before the first step, the moments are zero everywhere.
    if (progress_.steps > 0 || block == &training_.weights() || block == training_.average())
      share_block(cluster_, *block);
  }
  training_.publish();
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
  runtime::Tensors model = progress_.best_step > 0 ? best_.host_tensors() : runtime::Tensors{};
  model.merge(training_.host_model());
  if (replacing_) {
    save_run(options_.out, run_, &model);
    history_->open();
  }
  history_->sync();
  Checkpoint checkpoint{progress_};
  for (const auto& [name, block] : blocks())
    checkpoint.file.tensors.merge(block->host_tensors(name + "."));
  save_checkpoint(options_.out, run_, std::move(checkpoint));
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
  auto program = program_for_epoch(run_, options_, engine_, compiled_epoch_);
  program->expect(data_.train.longest());
  use(std::move(program));
}

void Loop::plan_epoch() {
  runtime::Random order("order", {options_.seed, static_cast<std::uint64_t>(progress_.epoch)});
  plan_ = plan_batches(data_.train, run_.codec.fields, options_.batch, &order);
}

runtime::Inputs Loop::next_batch() {
  runtime::Inputs batch = pad(run_.codec.fields, data_.train.gather(plan_[progress_.batch++]));
  batch.key = dropout_key(options_.seed, progress_.steps, training_.pending().batches);
  return batch;
}

// An epoch's last step may have fewer batches than the others.
StepResult Loop::take_step(double rate) {
  const std::int64_t batches = std::min(options_.accumulate, std::ssize(plan_) - progress_.batch);
  for (std::int64_t i = 1; i < batches; ++i) training_.accumulate(next_batch());
  return training_.update(next_batch(), rate, progress_.steps + 1 - progress_.skipped);
}

void Loop::step() {
  follow_ramps();
  const Clock::time_point start = Clock::now();
  const std::chrono::duration<double> waited_before = cluster_.waited();
  if (progress_.batch == 0 || plan_.empty()) plan_epoch();

  // Every epoch has the same lengths, and so the same number of batches.
  std::int64_t total = epochs_ * ir::ceil_div(std::ssize(plan_), options_.accumulate);
  if (total == 0 || (options_.steps > 0 && options_.steps < total)) total = options_.steps;
  rate_ = options_.schedule.rate(progress_.steps + 1, total) * progress_.rate_factor;
  const StepResult result = take_step(rate_);
  ++progress_.steps;
  saved_ = false;
  timed_tokens_ += result.sum.tokens;
  const std::chrono::duration<double> taken = Clock::now() - start;
  timed_ += taken;
  waited_ += cluster_.waited() - waited_before;

  if (result.applied) {
    progress_.skipped_in_a_row = 0;
    const double loss = result.sum.loss / static_cast<double>(result.sum.tokens);
    if (progress_.first_loss == 0) progress_.first_loss = loss;
    progress_.loss += result.sum.loss;
    progress_.tokens += result.sum.tokens;
    record(StepRecord{progress_.steps, progress_.epoch + 1, loss, result.sum.tokens, rate_,
                      taken.count()});
    return;
  }
  ++progress_.skipped;
  monitor_.note.warn(fmt::format("step {}: the gradient is not finite, so the update is skipped",
                                 progress_.steps));
  // A run that is too short for several failures must not end as if it had trained.
  if (++progress_.skipped_in_a_row >= std::min(kMostSkippedInARow, total)) {
    // Only the leader's words are printed.
    const std::string cause = cluster_.leads() ? training_.explain(result) : "";
    throw std::runtime_error(
        fmt::format("training stopped: {} steps in a row had a non-finite gradient; {}",
                    progress_.skipped_in_a_row, cause));
  }
}

Validation Loop::validate() {
  training_.complete_model();
  const auto start = [&](int rank) {
    return data_.valid.begin() + std::ssize(data_.valid) * rank / cluster_.size();
  };
  const Evaluation own = validator_.evaluate(
      {start(cluster_.rank()), start(cluster_.rank() + 1)}, options_.batch,
      options_.metric == Metric::Perplexity ? std::nullopt : std::optional(PredictOptions{}),
      data_.bleu_tokens);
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
  if (cluster_.leads()) best_.load(training_.host_model());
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

}  // namespace heed::toolkit
