// The loss that a model gives to examples whose targets are known, without dropout.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "driver/engine.h"
#include "toolkit/data/dataset.h"
#include "toolkit/decode/predictor.h"
#include "toolkit/runs/run_directory.h"

namespace heed::runtime {

struct Score {
  double loss = 0;  // The negative log-probability; for a model that is a loss alone, that loss.
  std::int64_t tokens = 0;

  double mean() const { return loss / static_cast<double>(tokens); }
  Score& operator+=(const Score& other) {
    loss += other.loss;
    tokens += other.tokens;
    return *this;
  }
};

struct PairScore {
  Score score;
  std::string fault;  // Why there is no score; or empty.
};

class Scorer {
 public:
  Scorer(const Run& run, const Weights& weights, Engine& engine);

  // See Executable::fork.
  Scorer fork(ThreadPool& pool) const { return {codec_, executable_.fork(pool)}; }

  // Call this when the weights have changed.
  void refresh() { executable_.prepare(); }
  // For each example, in order.
  std::vector<PairScore> score(const Dataset& data, BatchSize size, const Poll& poll = {});

 private:
  Scorer(const Codec& codec, Executable executable)
      : codec_(codec), executable_(std::move(executable)) {}

  void score(const Dataset& data, const Dataset::Indices& indices, const Poll& poll,
             std::vector<PairScore>& scores);

  const Codec& codec_;
  Executable executable_;
};

}  // namespace heed::runtime
