// The three passes over a training corpus: survey, count and encode.
#include "runtime/train/corpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/io/checksum.h"
#include "runtime/text/unicode.h"

namespace heed::runtime {
namespace {

constexpr std::int64_t kHeldOutOneIn = 20;
constexpr std::int64_t kMostHeldOut = 2000;
constexpr std::int64_t kRecordsBetweenPolls = 256;

// Counts records, and those that were skipped by their reason.
class Tally {
 public:
  // Returns whether the record is usable.
  bool add(const text::Record& record, const std::string& fault) {
    ++read_;
    if (fault.empty()) return true;
    ++skipped_;
    ++faults_.try_emplace(fault, Fault{record.line}).first->second.count;
    return false;
  }

  std::string summary(const text::Source& source, std::size_t fields) const {
    std::string text =
        fmt::format("read {} {} from {}; skipped {}", read_, fields == 2 ? "pairs" : "examples",
                    fmt::join(source.paths, " and "), skipped_);
    for (const auto& [reason, fault] : faults_) {
      text += fmt::format("\n  {} with {}, the first at line {}", fault.count, reason, fault.line);
    }
    return text;
  }

  bool skipped_any() const { return skipped_ > 0; }

  void require_some(const text::Source& source, std::size_t fields) const {
    if (read_ == skipped_) throw UserError("there is no usable text: " + summary(source, fields));
  }

 private:
  struct Fault {
    std::int64_t line = 0;
    std::int64_t count = 0;
  };
  std::int64_t read_ = 0;
  std::int64_t skipped_ = 0;
  std::map<std::string, Fault> faults_;
};

std::string show(const text::Record& record, const Codec& codec) {
  std::string text = codec.fields.size() == 2 ? "first pair:" : "first example:";
  for (std::size_t i = 0; i < codec.fields.size(); ++i) {
    text += fmt::format("\n  {}: {}", codec.fields[i].name, record.fields[i]);
  }
  return text;
}

text::Tokeniser read_vocabulary(const std::string& path, text::Unit unit) {
  std::vector<std::string> tokens;
  text::LineReader lines(path);
  while (const auto line = lines.next()) {
    const bool space = unit == text::Unit::Char && *line == " ";
    std::string token = space ? *line : text::squeeze(*line);
    if (token.empty()) continue;
    tokens.push_back(std::move(token));
    if (lines.number() != std::ssize(tokens)) {
      throw UserError(
          fmt::format("{}:{}: a blank line leaves an id without its token", path, tokens.size()));
    }
  }
  try {
    return {unit == text::Unit::Subword ? text::Unit::Word : unit, std::move(tokens)};
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace

Corpus::Corpus(CorpusOptions options, Fields fields, std::uint64_t seed, Poll poll)
    : options_(std::move(options)),
      fields_(std::move(fields)),
      seed_(seed),
      poll_(std::move(poll)) {
  io::Checksum sum;
  const auto survey = [&](const text::Source& source) {
    Tally tally;
    std::int64_t usable = 0;
    read(source, [&](const text::Record& record) {
      if (!tally.add(record, record.fault)) return;
      ++usable;
      for (const std::string& field : record.fields) sum.add(field);
    });
    tally.require_some(source, fields_.size());
    return usable;
  };
  usable_ = survey(options_.train);
  if (options_.valid.empty()) {
    held_out_ = options_.hold_out.value_or(std::min(usable_ / kHeldOutOneIn, kMostHeldOut));
  } else {
    survey(options_.validation());
  }
  if (held_out_ >= usable_) {
    throw UserError(fmt::format("--hold-out {} leaves none of the {} examples to train on",
                                held_out_, usable_));
  }
  fingerprint_ = sum.text();
}

void Corpus::read(const text::Source& source,
                  const std::function<void(const text::Record&)>& visit) const {
  std::int64_t count = 0;
  text::for_each_record(source, fields_.size(), [&](const text::Record& record) {
    if (poll_ && count++ % kRecordsBetweenPolls == 0) poll_();
    visit(record);
  });
}

void Corpus::for_each(const Visit& visit) const {
  Random random("hold out", {seed_});
  std::int64_t left = usable_;
  std::int64_t wanted = held_out_;
  read(options_.train, [&](const text::Record& record) {
    const bool held_out = record.fault.empty() && wanted > 0 && random.below(left--) < wanted;
    if (held_out) --wanted;
    visit(record, held_out);
  });
}

// For each field; meaningless for numbers.
std::vector<text::Unit> Corpus::units() const {
  const auto is_text = [](const Field& field) {
    return !field.vocabulary.empty() && !field.labels;
  };
  const std::vector<text::Unit>& given = options_.tokens;
  const std::int64_t texts = std::ranges::count_if(fields_, is_text);
  if (given.size() > 1 && std::ssize(given) != texts) {
    throw UserError(fmt::format("--tokens names {} kinds, but the model has {} text inputs",
                                given.size(), texts));
  }
  std::vector<text::Unit> units;
  std::size_t next = 0;
  for (const Field& field : fields_) {
    // Subwords would break a pairing of token with token, as in tagging.
    const bool whole_words = std::ranges::any_of(fields_, [&](const Field& other) {
      return other.vocabulary == field.vocabulary && (other.aligned || !other.length);
    });
    if (!is_text(field)) {
      units.push_back(field.length ? text::Unit::Tag : text::Unit::Label);
    } else if (given.empty()) {
      units.push_back(whole_words ? text::Unit::Word : text::Unit::Subword);
    } else {
      units.push_back(given[next++ % given.size()]);
    }
  }
  return units;
}

Tokenisers Corpus::learn(Tokenisers given) const {
  const std::vector<text::Unit> chosen = units();
  std::map<std::string, text::Unit> unit_of;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    const std::string& name = fields_[i].vocabulary;
    if (!name.empty() && unit_of.emplace(name, chosen[i]).first->second != chosen[i]) {
      throw UserError(
          fmt::format("inputs that share the vocabulary `{}` need one kind of token", name));
    }
  }
  for (const auto& [name, path] : options_.vocabulary_files) {
    if (!unit_of.contains(name)) throw UserError(fmt::format("--vocab: no input is of `{}`", name));
    given.insert_or_assign(name, read_vocabulary(path, unit_of[name]));
  }

  std::map<std::string, text::TokenCounter> counters;
  for (const auto& [name, unit] : unit_of) {
    if (!given.contains(name)) counters.emplace(name, unit);
  }
  if (counters.empty()) return given;
  for_each([&](const text::Record& record, bool held_out) {
    for (std::size_t i = 0; i < fields_.size() && record.fault.empty(); ++i) {
      const auto counter = counters.find(fields_[i].vocabulary);
      // Held-out text keeps its unknown words, as new text will; but every label needs a class.
      if (counter != counters.end() && (!held_out || fields_[i].labels)) {
        counter->second.add(record.fields[i]);
      }
    }
  });
  for (const auto& [name, counter] : counters) {
    if (poll_) poll_();
    given.emplace(name, counter.learn(options_.min_count, options_.vocabulary_size));
  }
  return given;
}

TrainingData Corpus::encode(const Codec& codec, const Note& note) const {
  TrainingData data;
  Tally tally;
  std::string first;
  std::int64_t source_tokens = 0;
  std::int64_t target_tokens = 0;
  for_each([&](const text::Record& record, bool held_out) {
    const Encoded encoded = codec.encode_whole(record);
    if (!tally.add(record, encoded.fault)) return;
    if (first.empty()) first = show(record, codec);
    if (held_out) return data.valid.push_back(record);
    data.train.add(encoded.example);
    const std::int64_t tokens = codec.target_tokens(encoded.example);
    data.target_lengths.longest = std::max(data.target_lengths.longest, tokens);
    target_tokens += tokens;
    if (const auto source = codec.source()) source_tokens += std::ssize(encoded.example[*source]);
  });
  const std::string summary = tally.summary(options_.train, fields_.size());
  if (data.train.size() == 0) throw UserError("there is no usable text: " + summary);
  note(summary, tally.skipped_any());
  note(first);
  if (source_tokens > 0) {
    data.target_lengths.per_source_token =
        static_cast<double>(target_tokens) / static_cast<double>(source_tokens);
  }

  if (options_.valid.empty()) {
    note(data.valid.empty()
             ? "no --valid and nothing held out, so there is no validation"
             : fmt::format("no --valid, so held out {} of them for validation", data.valid.size()));
    return data;
  }
  Tally valid;
  read(options_.validation(), [&](const text::Record& record) {
    if (valid.add(record, codec.encode_whole(record).fault)) data.valid.push_back(record);
  });
  valid.require_some(options_.validation(), fields_.size());
  note("validation: " + valid.summary(options_.validation(), fields_.size()), valid.skipped_any());
  return data;
}

}  // namespace heed::runtime
