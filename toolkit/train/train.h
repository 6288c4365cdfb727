// Trains a spec on text, from the first line read to the saved model.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "driver/engine.h"
#include "toolkit/runs/saved_weights.h"
#include "toolkit/train/corpus.h"
#include "toolkit/train/options.h"

namespace heed::toolkit {

class Cluster;

struct Validation {
  double loss = 0;    // For each target token.
  double metric = 0;  // The value of TrainOptions::metric, unless that is perplexity.
};

struct Status {
  std::int64_t epoch = 0;  // From 1.
  double epoch_share = 0;  // How much of it is done.
  std::int64_t steps = 0;
  std::int64_t skipped = 0;
  double train_loss = 0;  // For each target token, since the previous report.
  double rate = 0;
  double tokens_per_second = 0;  // Over the wall time of this process's whole steps.
  double waiting_share = 0;  // Of that time, what went on waiting for other ranks and their data.
  std::optional<Validation> validation;
  std::int64_t best_step = 0;  // The step whose weights are the saved model's.
  bool has_perplexity = true;  // False for a model that is a loss alone.
};

struct Monitor {
  Note note;
  std::function<void()> started;  // From here on, `interrupted` is asked after every step.
  std::function<bool()> interrupted;
  std::function<void(const Status&)> stepped;
  std::function<void(const Status&)> reported;  // After each epoch and each validation.
  // Optional. Called often until `started`; what it throws leaves the folder as it was.
  Poll poll;
};

struct Outcome {
  Status status;  // Its validation is the saved model's.
  bool interrupted = false;
};

// Throws UserError before it changes anything in the folder, if it can know that it will fail;
// and so under a launcher of several processes, which would each train alone.
Outcome train(const driver::Spec& spec, const TrainOptions& options, driver::Engine& engine,
              const Monitor& monitor);
// The same on every rank of a cluster. Only the leader's spec file, text and folders are used, and
// only its monitor is told of progress; but any rank's may interrupt.
Outcome train(const driver::Spec& spec, const TrainOptions& options, driver::Engine& engine,
              const Monitor& monitor, Cluster& cluster);

}  // namespace heed::toolkit
