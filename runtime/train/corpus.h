// Reads a training corpus: checks it, holds out a part, learns its vocabularies and encodes it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/model/dataset.h"
#include "runtime/model/run_directory.h"
#include "runtime/train/options.h"

namespace heed::runtime {

// Tells the user a line.
struct Note {
  // `warning` marks what the user would not expect, and must see even if they want no progress.
  std::function<void(const std::string& line, bool warning)> tell = [](const std::string&, bool) {};

  void operator()(const std::string& line, bool warning = false) const { tell(line, warning); }
  void warn(const std::string& line) const { tell(line, true); }
};
using Poll = std::function<void()>;

struct TrainingData {
  Dataset train;
  std::vector<text::Record> valid;
  TargetLengths target_lengths;
};

// Each stage reads the files again, so that the text is never in memory.
class Corpus {
 public:
  // Throws UserError if a file is unreadable, misaligned or without a usable record. Every
  // stage calls `poll`, if there is one, as it reads.
  Corpus(CorpusOptions options, Fields fields, std::uint64_t seed, Poll poll = {});

  // Of the text, whatever the files' format.
  const std::string& fingerprint() const { return fingerprint_; }
  // Learns a tokeniser for each vocabulary that `given` lacks.
  Tokenisers learn(Tokenisers given) const;
  // Reports what was read and what was skipped.
  TrainingData encode(const Codec& codec, const Note& note) const;

 private:
  using Visit = std::function<void(const text::Record&, bool held_out)>;
  void read(const text::Source& source,
            const std::function<void(const text::Record&)>& visit) const;
  void for_each(const Visit& visit) const;
  std::vector<text::Unit> units() const;

  CorpusOptions options_;
  Fields fields_;
  std::uint64_t seed_;
  Poll poll_;
  std::int64_t usable_ = 0;
  std::int64_t held_out_ = 0;
  std::string fingerprint_;
};

}  // namespace heed::runtime
