// Answers lines of text with a model or an ensemble: generated text, a label, or a tag a word.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "toolkit/decode/network.h"
#include "toolkit/decode/search.h"

namespace heed::runtime {

struct PredictOptions {
  search::Options search;
  std::int64_t batch = 64;
  int max_length = 0;  // Of an output, in tokens; 0 follows the training data.
  bool replace_unknown = false;
};

struct Query {
  std::vector<std::string> texts;  // For each field; the target's is a forced prefix.
  std::uint64_t key = 0;           // Decides its samples.
  Example ids;        // In place of `texts`; the predictions then have ids, and no text.
  std::string fault;  // Why it is not to be answered; or empty.
};

struct Prediction {
  std::string text;
  std::vector<std::string> tokens;
  double log_probability = 0;
  double score = 0;
  Watches watched;
  text::Ids ids;
};

struct Answer {
  std::vector<Prediction> predictions;  // The best first. At least one, which may be empty.
  std::vector<std::string> source_tokens;
  std::string warning;
  bool computed = false;  // False for an empty or unusable line.
  bool cut = false;       // The best prediction reached a limit before it ended.

  bool unanswered() const { return !computed && !warning.empty(); }
};

// Called between batches and between steps. It may throw, to abandon the work.
using Poll = std::function<void()>;

class Predictor {
 public:
  // Several networks are an ensemble, whose probabilities are averaged. Throws UserError if they do
  // not agree on their inputs and output vocabulary, or the options do not suit them.
  Predictor(std::vector<Network> networks, const PredictOptions& options);

  const Codec& codec() const { return networks_[0].codec(); }
  // Throws UserError if they do not suit the networks.
  void set_options(const PredictOptions& options);
  // Call this when the weights have changed.
  void refresh();

  // Takes any bytes; see text::parse_record. A model with no input but its target takes the line
  // as a prefix.
  Query parse(const std::string& line, const std::string& prefix, std::uint64_t key) const;
  // In order. An answer depends on its own query alone.
  std::vector<Answer> answer(std::span<const Query> queries, const Poll& poll = {});

 private:
  struct Job {
    const Query* query = nullptr;
    Answer* answer = nullptr;
    std::vector<Example> examples;  // For each network.
    std::int64_t length = 0;
    search::Request request;
  };

  const Reading& reading() const { return networks_[0].reading(); }
  const text::Tokeniser& target_tokeniser() const;
  bool read_texts(Job& job) const;
  void read_ids(Job& job) const;
  bool prepare(Job& job) const;
  void compute(std::span<const Job> jobs, const Poll& poll);
  void compute_halves(std::span<const Job> jobs, const Poll& poll);
  void start(std::span<const Job> jobs, int width, int steps);
  void generate(std::span<const Job> jobs, const Poll& poll);
  void label(std::span<const Job> jobs);
  std::span<const float> log_probabilities(std::int64_t row, std::int64_t position);
  Prediction present(const search::Hypothesis& hypothesis, const Job& job) const;

  std::vector<Network> networks_;
  PredictOptions options_;
  std::vector<float> averaged_;
  int steps_done_ = 0;  // Of the latest batch.
};

}  // namespace heed::runtime
