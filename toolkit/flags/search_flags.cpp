// The flags of decoding.
#include "toolkit/decode/translator.h"
#include "toolkit/flags/tables.h"

namespace heed::flags {

void batch_flag(Flags& f, toolkit::PredictOptions& p) {
  f.number("--batch", p.batch, 1, 1e5, "Lines to compute together");
}

void n_best_flag(Flags& f, toolkit::PredictOptions& p) {
  f.number("--n-best", p.search.n_best, 1, 1e4, "Answers for each line, with their scores");
}

void beam_flags(Flags& f, toolkit::PredictOptions& p) {
  f.heading("Search");
  f.number("--beam", p.search.beam, 1, 1e4, "The beam's width; 1 is greedy");
  f.number("--length-penalty", p.search.length_penalty, 0, 10,
           "Scores are log-probability over length to this power");
  f.number("--min-length", p.search.min_length, 0, kMaxLength, "Fewest tokens in an output");
  f.number("--max-length", p.max_length, 1, kMaxLength,
           "Most tokens in an output [from the training text]");
  f.number("--no-repeat", p.search.no_repeat, 0, kMaxLength,
           "Let no n-gram of this size occur twice");
  f.flag("--replace-unknown", p.replace_unknown, "For <unk>, copy the most attended source token");
}

void sampling_flags(Flags& f, toolkit::PredictOptions& p) {
  search::Options& s = p.search;
  f.heading("Sampling");
  f.flag("--sample", s.sample, "Draw outputs at random; the next three imply it")
      .excludes("--beam");
  for (Flag* flag :
       {&f.number("--temperature", s.temperature, kTiny, kMany, "Divides the logits"),
        &f.number("--top-k", s.top_k, 1, 1e9, "Draw from so many of the likeliest tokens"),
        &f.number("--top-p", s.top_p, kTiny, 1, "Draw from the likeliest that add up to this")}) {
    flag->excludes("--beam").implies(s.sample);
  }
  f.number("--seed", s.seed, 0, kMany, "Of the samples");
}

}  // namespace heed::flags
