// Predicts ids from ids, with a model or an ensemble: a generated sequence, a label, or a tag for
// each position. All decoding goes through here, whether its code was compiled just in time or
// ahead of it. Text is a layer above: see Translator.
#pragma once

#include <map>
#include <mutex>
#include "runtime/pool.h"
#include "toolkit/data/codec.h"
#include "toolkit/decode/decoding_step.h"

namespace heed::toolkit {

// Called between batches and between steps. It may throw, to abandon the work.
using Poll = std::function<void()>;

struct PredictOptions {
  search::Options search;
  std::int64_t batch = 64;
  int max_length = 0;  // Of an output, in tokens; 0 follows the training data.
  bool replace_unknown = false;
};

// What a program watches, which is all that tells one model's programs apart.
struct Watching {
  enum class Kind : std::uint8_t { Named, All, Alignment };
  Kind kind = Kind::Named;
  std::vector<std::string> names;

  auto operator<=>(const Watching&) const = default;
};

// The last watched value of a decoding graph that weighs the source's positions at each step.
std::optional<std::string> find_alignment(const ir::Graph& graph, const Fields& fields);

struct Prompt {
  // For each model of the ensemble, which may read a text differently. The target is left empty.
  std::vector<Example> examples;
  std::int64_t source_length = 0;
  text::Ids prefix;       // Every output starts with it.
  std::uint64_t key = 0;  // Decides its samples.
};

struct Candidate {
  text::Ids ids;
  double log_probability = 0;
  double score = 0;
  Watches watched;
  // With `replace_unknown`: for each id, the position of the source that had the most attention.
  std::vector<std::size_t> attended;
};

struct Generated {
  std::vector<Candidate> candidates;  // The best first. There are none if `warning` says why.
  std::string warning;
  bool cut = false;  // The best reached a limit before it ended.
};

// Any number of threads may call it, and their calls run at the same time. Each has `threads`
// threads and an arena to itself, and all share the weights. A call that throws leaves it usable.
class Generator {
 public:
  struct Model {
    frontend::Task task = frontend::Task::Generate;
    Fields fields;
    TargetLengths target_lengths;
    std::shared_ptr<runtime::WeightStore> weights;
    // It is asked for each program once, and by one thread at a time.
    std::function<DecodingProgram(const Watching&)> build;
  };

  // Several models are an ensemble, whose probabilities are averaged. They must have the same
  // inputs and output vocabulary. Only the first is watched.
  Generator(std::vector<Model> models, int threads)
      : models_(std::move(models)), threads_(threads) {}

  frontend::Task task() const { return models_[0].task; }

  // In order. What a prompt gives depends on no other. Throws UserError if the options do not suit
  // the model; with no prompts, it checks that, compiles, and packs the weights.
  std::vector<Generated> generate(std::span<const Prompt> prompts, PredictOptions options,
                                  Watching watching = {}, const Poll& poll = {});

 private:
  struct Worker {
    explicit Worker(int threads) : pool(threads) {}
    runtime::ThreadPool pool;
    std::map<Watching, std::vector<DecodingStep>> steps;  // One for each model.
  };

  const DecodingProgram& program(std::size_t model, const Watching& watching);
  std::vector<DecodingStep>& steps_for(Worker& worker, const Watching& watching);

  std::vector<Model> models_;
  int threads_;
  std::mutex building_;
  std::map<std::pair<std::size_t, Watching>, DecodingProgram> programs_;
  runtime::Pool<Worker> workers_;
};

}  // namespace heed::toolkit
