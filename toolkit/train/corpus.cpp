// Two passes over a training corpus: the survey, and encoding.
#include "toolkit/train/corpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "toolkit/data/text/unicode.h"
#include "toolkit/train/hold_out.h"
#include "toolkit/train/label_check.h"

namespace heed::toolkit {
namespace {

constexpr std::int64_t kRecordsBetweenPolls = 256;
constexpr std::size_t kLongestShown = 300;  // Characters.
constexpr double kTooManyUnknown = 20;      // In percent.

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
    if (read_ > skipped_) return;
    if (read_ == 0)
      throw UserError("there is no usable text: " + source.paths[0] + " has no example");
    throw UserError(fmt::format(
        "there is no usable text: {}\nsee {}", summary(source, fields),
        fields == 1 ? "--window, for running text" : "--columns, for the inputs' order"));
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
    const std::string field = text::on_one_line(std::string(text::trim(record.fields[i])));
    const std::vector<std::string_view> shown = text::characters(field);
    text +=
        fmt::format("\n  {}: {}{}", codec.fields[i].name,
                    fmt::join(std::span(shown).first(std::min(shown.size(), kLongestShown)), ""),
                    shown.size() > kLongestShown ? "..." : "");
  }
  return text;
}

// Counts each field's tokens, and those that its vocabulary lacks.
class TokenTally {
 public:
  explicit TokenTally(const Fields& fields)
      : fields_(fields), all_(fields.size()), unknown_(fields.size()) {}

  void add(const Example& example) {
    for (std::size_t i = 0; i < example.size(); ++i) {
      all_[i] += std::ssize(example[i]);
      unknown_[i] += std::ranges::count(example[i], text::kUnknown);
    }
  }

  double tokens(std::size_t field) const { return static_cast<double>(all_[field]); }

  void report(const Note& note, std::int64_t end_marks) const {
    std::vector<std::string> shares;
    double worst = 0;
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      if (fields_[i].vocabulary.empty() || fields_[i].labels) continue;
      const double share = 100 * static_cast<double>(unknown_[i]) /
                           static_cast<double>(all_[i] - (fields_[i].end_mark ? end_marks : 0));
      worst = std::max(worst, share);
      shares.push_back(fmt::format("{:.1f}% of {}", share, fields_[i].name));
    }
    if (shares.empty()) return;
    const bool many = worst > kTooManyUnknown;
    note(fmt::format("unknown tokens: {}{}", fmt::join(shares, ", "),
                     many ? "; see --tokens, --min-count and --vocab" : ""),
         many);
  }

 private:
  const Fields& fields_;
  std::vector<std::int64_t> all_;
  std::vector<std::int64_t> unknown_;
};

}  // namespace

Corpus::Corpus(CorpusOptions options, Fields fields, std::uint64_t seed, Poll poll)
    : options_(std::move(options)),
      fields_(std::move(fields)),
      poll_(std::move(poll)),
      train_(options_.train, text_inputs(fields_)) {
  io::Checksum sum;
  std::vector<std::uint64_t> keys = survey(train_, sum);
  if (options_.valid.empty()) {
    if (options_.train.format_1) std::iota(keys.begin(), keys.end(), 0);
    held_out_ = hold_out(keys, options_.hold_out, seed);
  } else {
    held_out_.resize(keys.size());
    text::Source source = options_.train;
    source.paths = options_.valid;
    source.titles = train_.titles();
    valid_.emplace(source, text_inputs(fields_));
    std::ranges::sort(keys);
    overlap_ = std::ranges::count_if(survey(*valid_, sum), [&](std::uint64_t key) {
      return std::ranges::binary_search(keys, key);
    });
  }
  fingerprint_ = sum.text();
}

void Corpus::read(const text::RecordReader& reader, const Visit& visit) const {
  std::int64_t count = 0;
  reader.for_each([&](const text::Record& record) {
    if (poll_ && count++ % kRecordsBetweenPolls == 0) poll_();
    visit(record);
  });
}

std::vector<std::uint64_t> Corpus::survey(const text::RecordReader& reader,
                                          io::Checksum& sum) const {
  Tally tally;
  LabelCheck labels(fields_);
  std::vector<std::uint64_t> keys;
  read(reader, [&](const text::Record& record) {
    if (!tally.add(record, record.fault)) return;
    labels.add(record);
    std::string source;
    for (std::size_t i = 0; i < fields_.size(); ++i) {
      const std::string plain =
          text::tidy(text::Unit::Word, text::Spaces::Squeezed, record.fields[i]);
      sum.add(plain);
      if (!fields_[i].target || fields_.size() == 1) source.append(plain).append("\t");
    }
    keys.push_back(std::hash<std::string>()(source));
  });
  tally.require_some(reader.source(), fields_.size());
  if (!options_.train.format_1) labels.finish(reader, options_.train.format.has_value());
  return keys;
}

void Corpus::for_each(const std::function<void(const text::Record&, bool)>& visit) const {
  std::size_t usable = 0;
  read(train_, [&](const text::Record& record) {
    if (record.fault.empty() && usable == held_out_.size())
      throw UserError(fmt::format("{} grew while it was read", options_.train.paths[0]));
    visit(record, record.fault.empty() && held_out_[usable++]);
  });
}

TrainingData Corpus::encode(const Codec& codec, const Note& note) const {
  TrainingData data{.valid_source = (valid_ ? *valid_ : train_).source()};
  Tally tally;
  TokenTally tokens(fields_);
  std::string first;
  for_each([&](const text::Record& record, bool held_out) {
    Encoded encoded = codec.encode(record, true);
    if (!tally.add(record, encoded.fault)) return;
    if (first.empty()) first = show(record, codec);
    if (held_out) return data.valid.push_back(record);
    for (const Example& example : codec.windows(std::move(encoded.example))) {
      data.train.add(example);
      tokens.add(example);
      data.target_lengths.longest =
          std::max(data.target_lengths.longest, codec.target_tokens(example));
    }
  });
  tally.require_some(options_.train, fields_.size());
  if (data.train.size() == 0) throw UserError("all the usable text is held out; see --hold-out");
  for (const text::Notice& notice : train_.notes()) note(notice.text, notice.warning);
  note(tally.summary(options_.train, fields_.size()), tally.skipped_any());
  if (codec.window > 0) note(fmt::format("cut them into {} windows", data.train.size()));
  note(first);
  tokens.report(note, codec.window > 0 ? 0 : data.train.size());
  if (codec.source() && codec.target()) {
    data.target_lengths.per_source_token =
        tokens.tokens(*codec.target()) / tokens.tokens(*codec.source());
  }
  encode_validation(codec, note, data);
  return data;
}

void Corpus::encode_validation(const Codec& codec, const Note& note, TrainingData& data) const {
  if (!valid_) {
    note(data.valid.empty()
             ? "no --valid and nothing held out, so there is no validation"
             : fmt::format("no --valid, so held out {} of them for validation", data.valid.size()));
    return;
  }
  Tally tally;
  read(*valid_, [&](const text::Record& record) {
    if (tally.add(record, codec.encode(record, true).fault)) data.valid.push_back(record);
  });
  tally.require_some(valid_->source(), fields_.size());
  for (const text::Notice& notice : valid_->notes()) note(notice.text);
  note("validation: " + tally.summary(valid_->source(), fields_.size()), tally.skipped_any());
  if (overlap_ == 0) return;
  note.warn(fmt::format(
      "warning: training has the source of {} of the validation examples too, which flatters the "
      "validation",
      overlap_));
}

}  // namespace heed::toolkit
