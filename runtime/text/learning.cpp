// Learns a vocabulary from counts. SentencePiece too is trained on counts of words, which bounds
// its memory and time whatever the corpus.
#include <fmt/core.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "ir/error.h"
#include "runtime/text/tokeniser.h"
#include "runtime/text/unicode.h"

namespace heed::text {
namespace {

// In text without spaces nearly every "word" is new, so learning subwords needs a bound.
constexpr std::size_t kMaxSubwordSampleBytes = std::size_t{16} << 20;

constexpr std::int64_t kDefaultSize = 8000;
constexpr std::int64_t kCharactersPerMerge = 100;  // Fewer would leave tokens too rare to learn.
constexpr std::int64_t kFixedTokens = kSpecialIds + 256;

class WordIterator : public sentencepiece::SentenceIterator {
 public:
  explicit WordIterator(const Counts& words) : words_(words) { WordIterator::Next(); }

  bool done() const override { return next_ > words_.size(); }
  void Next() override {
    if (next_ < words_.size()) {
      line_ = fmt::format("{}{}\t{}", kSpaceMark, words_[next_].first, words_[next_].second);
    }
    ++next_;
  }
  const std::string& value() const override { return line_; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  const Counts& words_;
  std::size_t next_ = 0;
  std::string line_;
};

}  // namespace

Subwords Subwords::learn(const Counts& words, std::int64_t size) {
  std::unordered_set<std::string_view> alphabet{kSpaceMark};
  std::int64_t total = 0;
  for (const auto& [word, count] : words) {
    const std::vector<std::string_view> letters = characters(word);
    alphabet.insert(letters.begin(), letters.end());
    total += std::ssize(letters) * count;
  }
  const std::int64_t least = kFixedTokens + std::ssize(alphabet);
  if (size == 0)
    size = std::clamp(least + total / kCharactersPerMerge, least, std::max(least, kDefaultSize));

  const std::unordered_map<std::string, std::string> options{
      {"model_type", "bpe"},
      {"input_format", "tsv"},
      {"vocab_size", std::to_string(size)},
      {"hard_vocab_limit", "false"},
      {"byte_fallback", "true"},
      // The text is NFC already; the default, NFKC, would rewrite m² as m2.
      {"normalization_rule_name", "identity"},
      {"add_dummy_prefix", "false"},
      {"remove_extra_whitespaces", "false"},
      {"num_threads", "1"},  // The vocabulary depends on it.
      {"pad_id", std::to_string(kPadding)},
      {"unk_id", std::to_string(kUnknown)},
      {"bos_id", std::to_string(kStart)},
      {"eos_id", std::to_string(kEnd)},
      {"minloglevel", "2"},
  };
  WordIterator iterator(words);
  std::string saved;
  // SentencePiece's trainers share state within a process, where several threads may be training.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  const auto status = sentencepiece::SentencePieceTrainer::Train(options, &iterator, &saved);
  if (status.ok()) return Subwords(saved);
  if (size < least) {
    throw UserError(fmt::format(
        "--vocab-size {} leaves no room for subwords: bytes and this text's characters take {}",
        size, least));
  }
  throw UserError(fmt::format("cannot learn subwords from this text ({}); try --tokens char",
                              status.message()));
}

void TokenCounter::add(std::string_view text) {
  for (const std::string_view token : cut(unit_, text)) {
    if (const auto found = positions_.find(token); found != positions_.end()) {
      ++counts_[found->second].second;
    } else if (unit_ != Unit::Subword || bytes_ < kMaxSubwordSampleBytes) {
      positions_.emplace(token, counts_.size());
      counts_.emplace_back(token, 1);
      bytes_ += token.size();
    }
  }
}

Tokeniser TokenCounter::learn(std::int64_t min_count, std::int64_t size) const {
  if (counts_.empty())
    throw UserError(
        "every example was skipped, so there is nothing to train on; is a column or a file empty?");
  if (unit_ == Unit::Subword) return Tokeniser(Subwords::learn(counts_, size));
  Counts ranked = counts_;
  std::ranges::stable_sort(ranked, std::greater<>(), &Counts::value_type::second);
  const bool open = has_special_ids(unit_);
  std::vector<std::string> tokens;
  if (open) tokens = {"<pad>", "<unk>", "<s>", "</s>"};
  for (auto& [token, count] : ranked) {
    if (open && (count < min_count || std::ssize(tokens) == size)) break;
    tokens.push_back(std::move(token));
  }
  if (open && tokens.size() == kSpecialIds) {
    throw UserError(
        fmt::format("no {} occurs {} times or more; lower --min-count", name(unit_), min_count));
  }
  return {unit_, std::move(tokens)};
}

}  // namespace heed::text
