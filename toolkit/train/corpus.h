// Reads a training corpus: checks it, holds out a part, and encodes it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "toolkit/data/dataset.h"
#include "toolkit/data/io/checksum.h"
#include "toolkit/data/text/records.h"
#include "toolkit/runs/run_directory.h"
#include "toolkit/train/options.h"

namespace heed::toolkit {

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
  text::Source valid_source;  // Where `valid` was read from.
  text::BleuTokens bleu_tokens{};
};

// Each stage reads the files again, so that the text is never in memory.
class Corpus {
 public:
  // Throws UserError if a file is unreadable, misaligned or without a usable record. Every
  // stage calls `poll`, if there is one, as it reads.
  Corpus(CorpusOptions options, Fields fields, std::uint64_t seed, Poll poll = {});

  // Of the text, whatever the files' format.
  const std::string& fingerprint() const { return fingerprint_; }
  const text::Strings& titles() const { return train_.titles(); }
  // Of the training files.
  void for_each(const std::function<void(const text::Record&, bool held_out)>& visit) const;
  // Reports what was read and what was skipped.
  TrainingData encode(const Codec& codec, const Note& note) const;

 private:
  using Visit = std::function<void(const text::Record&)>;
  void read(const text::RecordReader& reader, const Visit& visit) const;
  // Returns a key for each usable record's source.
  std::vector<std::uint64_t> survey(const text::RecordReader& reader, io::Checksum& sum) const;
  void encode_validation(const Codec& codec, const Note& note, TrainingData& data) const;

  CorpusOptions options_;
  Fields fields_;
  Poll poll_;
  text::RecordReader train_;
  std::optional<text::RecordReader> valid_;
  std::vector<bool> held_out_;  // For each usable record.
  std::int64_t overlap_ = 0;    // The examples of --valid whose source training has too.
  std::string fingerprint_;
};

}  // namespace heed::toolkit
