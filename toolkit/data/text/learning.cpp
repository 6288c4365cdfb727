// Learns a vocabulary from counts. SentencePiece too is trained on counts of words, which bounds
// its memory and time whatever the corpus.
#include "toolkit/data/text/learning.h"

#include <fmt/core.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "ir/error.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

// In text without spaces nearly every "word" is new, so learning subwords needs a bound.
constexpr std::size_t kMaxSubwordSampleBytes = std::size_t{16} << 20;

// A word of more characters than this is such text, and is counted in short parts. SentencePiece
// would pass over one of 4,193 bytes, and on DNA its time grows with the square of the text unless
// the parts are short enough to repeat.
constexpr std::size_t kLongestWord = 40;
constexpr std::size_t kPartLength = 8;

constexpr std::int64_t kDefaultSize = 8000;
constexpr std::int64_t kCharactersPerMerge = 100;  // Fewer would leave tokens too rare to learn.
constexpr std::int64_t kFixedTokens = kSpecialIds + 256;

class WordIterator : public sentencepiece::SentenceIterator {
 public:
  explicit WordIterator(const Counts& words) : words_(words) { WordIterator::Next(); }

  bool done() const override { return next_ > words_.size(); }
  void Next() override {
    if (next_ < words_.size()) {
      const auto& [word, count] = words_[next_];
      line_ = fmt::format("{}\t{}", replace_all(word, " ", kSpaceMark), count);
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

// A word comes with the spaces before it. No subword holds a tab, which stays a byte.
template <class Visit>
void for_each_spaced_word(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    std::string_view rest = text;
    bool in_word = false;
    std::size_t length = 0;
    for (; !rest.empty() && rest[0] != '\t' && (rest[0] != ' ' || !in_word); ++length)
      in_word = take_character(rest) != ' ';
    std::string_view word = text.substr(0, text.size() - rest.size());
    while (length > kLongestWord && !word.empty()) {
      const std::string_view whole = word;
      for (std::size_t i = 0; i < kPartLength && !word.empty(); ++i) take_character(word);
      visit(whole.substr(0, whole.size() - word.size()));
    }
    if (!word.empty()) visit(word);
    text = rest.substr(rest.starts_with('\t') ? 1 : 0);
  }
}

// Adds the labels that are new. Of those with one key, the first is kept.
void add_labels(const Counts& ranked, std::optional<bool> fold, std::vector<std::string>& labels) {
  StringMap<std::string> spellings;
  for (const std::string& label : labels) spellings.emplace(label_key(label), label);
  for (const auto& [label, count] : ranked) {
    const auto [first, is_new] = spellings.emplace(label_key(label), label);
    if (!is_new && !fold && fold_case(label) != fold_case(first->second)) continue;
    if (!is_new && !fold) {
      throw UserError(fmt::format(
          "the labels `{:.40}` and `{:.40}` differ only in case; give --label-case fold to make "
          "them one, or --label-case keep",
          first->second, label));
    }
    if (is_new || !*fold) labels.push_back(label);
  }
}

}  // namespace

Subwords Subwords::learn(const Counts& words, std::int64_t size) {
  std::unordered_set<std::string_view> alphabet{" "};
  std::int64_t total = 0;
  for (const auto& [word, count] : words) {
    const std::vector<std::string_view> letters = characters(word);
    alphabet.insert(letters.begin(), letters.end());
    total += (std::ssize(letters) - (word.starts_with(' ') ? 1 : 0)) * count;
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
      {"allow_whitespace_only_pieces", "true"},  // For indentation.
      {"num_threads", "1"},                      // The vocabulary depends on it.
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

void TokenCounter::count(std::string_view token) {
  if (const auto found = positions_.find(token); found != positions_.end()) {
    ++counts_[found->second].second;
  } else if (unit_ != Unit::Subword || bytes_ < kMaxSubwordSampleBytes) {
    positions_.emplace(token, counts_.size());
    counts_.emplace_back(token, 1);
    bytes_ += token.size();
  }
}

void TokenCounter::add(std::string_view text) {
  const std::string tidied = tidy(unit_, base_ ? base_->spaces() : Spaces::Kept, text);
  if (unit_ == Unit::Subword)
    return for_each_spaced_word(" " + tidied, [this](std::string_view word) { count(word); });
  for (const std::string_view token : cut(unit_, tidied)) count(token);
}

Tokeniser TokenCounter::learn(const VocabularyOptions& options) const {
  if (counts_.empty())
    throw UserError(
        "every example was skipped, so there is nothing to train on; is a column or a file empty?");
  if (unit_ == Unit::Subword) return Tokeniser(Subwords::learn(counts_, options.size));
  Counts ranked = counts_;
  std::ranges::stable_sort(ranked, std::greater<>(), &Counts::value_type::second);
  std::vector<std::string> tokens;
  if (base_) {
    tokens = base_->tokens();
    std::erase_if(ranked, [&](const auto& entry) { return base_->has(entry.first); });
  }
  if (!has_special_ids(unit_)) {
    add_labels(ranked, options.fold_labels, tokens);
    return {unit_, std::move(tokens)};
  }
  if (!base_) tokens.assign(kSpecialTokens.begin(), kSpecialTokens.end());
  for (auto& [token, count] : ranked) {
    if (count < options.min_count || (options.size > 0 && std::ssize(tokens) >= options.size))
      break;
    tokens.push_back(std::move(token));
  }
  if (tokens.size() == kSpecialIds) {
    throw UserError(fmt::format("no {} occurs {} times or more; lower --min-count", name(unit_),
                                options.min_count));
  }
  return {unit_, std::move(tokens), base_ ? base_->spaces() : Spaces::Kept};
}

}  // namespace heed::text
