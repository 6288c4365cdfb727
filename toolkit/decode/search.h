// Beam search and sampling over any decoder that gives log-probabilities a step at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "driver/decoding_ports.h"
#include "toolkit/data/text/tokeniser.h"

namespace heed::search {

struct Options {
  int beam = 1;    // 1 is greedy.
  int n_best = 1;  // At most `beam`; in sampling, the number of samples.
  // A hypothesis scores its log-probability over its length, end mark included, to this power.
  double length_penalty = 1;
  int min_length = 0;
  int no_repeat = 0;  // No n-gram of this size occurs twice; 0 for none.
  bool allow_unknown = true;

  bool sample = false;
  double temperature = 1;
  int top_k = 0;  // 0 for all.
  double top_p = 1;
  std::uint64_t seed = 1;

  // The decoder's rows for each request.
  int width() const { return sample ? n_best : beam; }
};

struct Request {
  text::Ids prefix;       // Every hypothesis starts with it.
  int max_length = 0;     // Without the end mark, which is forced after so many tokens.
  std::uint64_t key = 0;  // With the seed, decides the samples.
};

struct Hypothesis {
  text::Ids ids;                   // Without the end mark.
  std::vector<std::int32_t> rows;  // The decoder's row at each step, the end mark's included.
  double log_probability = 0;
  double score = 0;  // Of what follows the prefix.
  bool cut = false;  // It reached max_length, where the model would have gone on.
};

using driver::kTokensPerPeak;

// Of a row's next token.
struct Distribution {
  std::span<const float> log_probabilities;
  // The largest of each run of kTokensPerPeak of them, for as many runs as the decoder likes. Beam
  // search reads only the runs that could hold a candidate.
  std::span<const float> peaks;
};

// A row's few likeliest runs, which are all that a GPU sends unless search asks for more.
struct Shortlist {
  struct Run {
    text::Id first = 0;
    std::span<const float> log_probabilities;
  };
  std::vector<Run> runs;  // In the order of their tokens.
  float rest = 0;         // No other token has more.
};

// Request r owns the rows [r * width, (r + 1) * width), its beams, which start equal.
struct Decoder {
  // Gives row i the state of its request's beam parents[i], then runs one position with
  // previous[i] as its input.
  std::function<void(std::int64_t position, std::span<const std::int32_t> parents,
                     std::span<const text::Id> previous)>
      step;
  // After the latest step. Valid until the next call.
  std::function<Distribution(std::int32_t row)> next;
  // The request needs no steps after this position.
  std::function<void(std::int64_t request, std::int64_t position)> retire;
  // If set, it is told before each step how many of the request's rows, from its first, are wanted.
  std::function<void(std::int64_t request, std::int32_t rows)> use_rows;
  // If set, beam search tries this before `next`.
  std::function<Shortlist(std::int32_t row)> shortlist;
};

// For each request, up to n_best hypotheses, the best first. They do not depend on the other
// requests. There are none only if the model gives every allowed output no probability.
std::vector<std::vector<Hypothesis>> run(const Decoder& decoder, std::span<const Request> requests,
                                         const Options& options);

}  // namespace heed::search
