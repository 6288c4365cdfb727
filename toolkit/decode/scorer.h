// The loss that a model gives to examples whose targets are known, without dropout.
#pragma once

#include "driver/engine.h"
#include "toolkit/data/dataset.h"
#include "toolkit/decode/generator.h"

namespace heed::toolkit {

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

// Any number of threads may call it, as they may a Generator.
class Scorer {
 public:
  // It compiles at once. The engine need not outlive it.
  Scorer(const frontend::Model& model, std::shared_ptr<runtime::WeightStore> weights,
         driver::Engine& engine);

  // For each example, in order.
  std::vector<PairScore> score(const Dataset& data, BatchSize size, const Poll& poll = {});

 private:
  struct Worker {
    explicit Worker(const Scorer& scorer)
        : pool(scorer.threads_), executable(scorer.program_, pool, scorer.weights_) {}
    runtime::ThreadPool pool;
    runtime::Executable executable;
  };

  Fields fields_;
  std::shared_ptr<runtime::WeightStore> weights_;
  int threads_;
  runtime::Program program_;
  runtime::Pool<Worker> workers_;
};

}  // namespace heed::toolkit
