// The text above a Generator: lines become prompts, and ids become lines again. It needs no
// compiler, so an exported model has one too.
#pragma once

#include "toolkit/decode/generator.h"

namespace heed::toolkit {

struct Query {
  std::vector<std::string> texts;  // For each field; the target's is a forced prefix.
  std::uint64_t key = 0;           // Decides its samples.
  std::string fault;               // Why it is not to be answered; or empty.
};

struct Prediction : Candidate {
  std::string text;
  std::vector<std::string> tokens;
};

struct Answer {
  std::vector<Prediction> predictions;  // The best first. At least one, which may be empty.
  std::vector<std::string> source_tokens;
  std::string warning;
  bool computed = false;  // False for an empty or unusable line.
  bool cut = false;       // The best prediction reached a limit before it ended.

  bool unanswered() const { return !computed && !warning.empty(); }
};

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

// Any number of threads may call it, as they may a Generator.
class Translator {
 public:
  // Each model has a codec, which must outlive this. Throws UserError if several do not agree on
  // their task, their inputs and their output vocabulary.
  Translator(std::vector<const Codec*> codecs, std::vector<Generator::Model> models, int threads);

  // Takes any bytes, and reads them as the command line reads stdin. A model with no input but its
  // target takes a line as a prefix. Throws UserError if the options do not suit the model, even
  // with no lines.
  Translation translate(std::span<const std::string> lines, const TranslateOptions& options = {});
  // In order. The options' prefixes and first line play no part.
  std::vector<Answer> answer(std::span<const Query> queries, const TranslateOptions& options = {});

 private:
  const Codec& codec() const { return *codecs_[0]; }
  Query parse(const std::string& line, const std::string& prefix, std::uint64_t key) const;
  std::optional<Prompt> encode(const Query& query, Answer& answer) const;
  Prediction decode(Candidate candidate, const Query& query, const Prompt& prompt,
                    const Answer& answer) const;

  std::vector<const Codec*> codecs_;
  Generator generator_;
};

}  // namespace heed::toolkit
