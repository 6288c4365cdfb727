// Answers lines for any number of callers at once, with networks that are compiled elsewhere: just
// in time by a Translator, or ahead of time for an exported library.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/pool.h"
#include "toolkit/decode/predictor.h"

namespace heed::runtime {

struct TranslateOptions {
  PredictOptions predict;
  std::string prefix;                 // Every output starts with it.
  std::vector<std::string> prefixes;  // Or one for each line.
  std::vector<std::string> watched;
  bool watch_all = false;       // All that can be watched in prediction, in place of `watched`.
  std::int64_t first_line = 1;  // A line's number decides its samples.
  Poll poll;
};

// One of each for each line.
struct Translation {
  std::vector<Query> queries;
  std::vector<Answer> answers;
};

// What a program watches, which is all that tells one model's programs apart.
struct Watching {
  enum class Kind : std::uint8_t { Named, All, Alignment };
  Kind kind = Kind::Named;
  std::vector<std::string> names;

  auto operator<=>(const Watching&) const = default;
};

// Each caller has `threads` threads and an arena to itself. All share the weights, packed or not.
class Answerer {
 public:
  // Gives one model of the ensemble, with its weights bound. It is asked for each program once, and
  // by one thread at a time.
  using Build = std::function<Network(std::size_t model, const Watching&)>;

  Answerer(std::size_t models, int threads, Build build)
      : models_(models), threads_(threads), build_(std::move(build)) {}

  // Takes any bytes, and reads them as the command line reads stdin. Throws UserError if the
  // options do not suit the model, even with no lines.
  Translation translate(std::span<const std::string> lines, const TranslateOptions& options);
  // The options' prefixes and first line play no part.
  std::vector<Answer> answer(std::span<const Query> queries, const TranslateOptions& options);

 private:
  struct Worker {
    explicit Worker(int threads) : pool(threads) {}
    ThreadPool pool;
    std::map<Watching, Predictor> predictors;
  };

  Predictor& predictor(Worker& worker, const TranslateOptions& options);
  Network fork(std::size_t model, const Watching& watching, ThreadPool& pool);

  std::size_t models_;
  int threads_;
  Build build_;
  std::mutex building_;
  std::map<std::pair<std::size_t, Watching>, Network> originals_;  // Only their forks run.
  Pool<Worker> workers_;
};

}  // namespace heed::runtime
