// The training loop: epochs of steps, with validation, early stopping and saving between them.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "toolkit/decode/trained_model.h"
#include "toolkit/runs/checkpoint.h"
#include "toolkit/train/history.h"
#include "toolkit/train/init.h"
#include "toolkit/train/judge.h"
#include "toolkit/train/train.h"
#include "toolkit/train/training_step.h"

namespace heed::toolkit {

// For an epoch, numbered from 0, with the options' ramps. Throws UserError.
std::unique_ptr<TrainingProgram> program_for_epoch(const Run& run, const TrainOptions& options,
                                                   driver::Engine& engine, std::int64_t epoch);

class Loop {
 public:
  // The arguments must outlive it.
  Loop(const Run& run, const TrainingData& data, const TrainOptions& options,
       driver::Engine& engine, const Monitor& monitor, Cluster& cluster);

  // The leader calls one of these two. Then every rank calls `share_start`, `use` with the first
  // epoch's program, and `run`.
  void initialise(const Init& init);
  void restore();
  void share_start();
  void use(std::unique_ptr<TrainingProgram> program) { training_.use(std::move(program)); }
  // If `replacing`, the folder's old run stays whole until this one first saves.
  Outcome run(bool replacing = false);

 private:
  using Clock = std::chrono::steady_clock;

  bool finished() const;
  void follow_ramps();
  void plan_epoch();
  runtime::Inputs next_batch();
  StepResult take_step(double rate);
  void step();
  Validation validate();
  bool keep_if_best(const Validation& validation);
  void count(const Validation& validation);
  void validate_last_step();
  bool between_steps();
  Outcome close();
  Status status() const;
  Blocks blocks();
  void record(const auto& entry) {
    if (history_) history_->add(entry);
  }
  void save();

  const Run& run_;
  const TrainingData& data_;
  const TrainOptions& options_;
  driver::Engine& engine_;
  const Monitor& monitor_;
  Cluster& cluster_;
  std::int64_t epochs_;    // 0 for no limit.
  std::int64_t patience_;  // The same.

  Judge judge_;
  TrainingStep training_;
  ParameterBlock best_;  // Of the trained parameters. Kept by the leader alone, as the history is.
  Progress progress_;
  std::int64_t compiled_epoch_ = 0;
  std::vector<Dataset::Indices> plan_;  // Of the current epoch; empty until it starts.
  TrainedModel validator_;
  std::optional<HistoryWriter> history_;

  double rate_ = 0;
  std::int64_t timed_tokens_ = 0;
  std::chrono::duration<double> timed_{};
  std::chrono::duration<double> waited_{};
  Clock::time_point saved_at_;
  bool saved_ = false;  // Whether the checkpoint is up to date.
  bool replacing_ = false;
};

}  // namespace heed::toolkit
