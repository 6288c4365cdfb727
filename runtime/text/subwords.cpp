// Trains SentencePiece on word counts, which bounds its memory and time whatever the corpus.
#include "runtime/text/subwords.h"

#include <fmt/core.h>
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/error.h"
#include "runtime/text/tokeniser.h"
#include "runtime/text/unicode.h"

namespace heed::text {
namespace {

// SentencePiece writes a space as this, and so would turn a real one into a space.
constexpr std::string_view kSpaceMark = "\u2581";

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

Subwords::Subwords(const std::string& saved)
    : model_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  if (!model_->LoadFromSerializedProto(saved).ok() || model_->eos_id() != kEnd ||
      !model_->IsByte(model_->PieceToId("<0x00>"))) {
    throw UserError("it is not a SentencePiece model that Heed made");
  }
}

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

std::string Subwords::save() const { return model_->serialized_model_proto(); }

std::vector<std::string> Subwords::tokens() const {
  std::vector<std::string> tokens(model_->GetPieceSize());
  for (int id = 0; id < std::ssize(tokens); ++id) tokens[id] = model_->IdToPiece(id);
  return tokens;
}

Ids Subwords::encode(std::string_view text) const {
  if (text.empty()) return {};
  const std::string spaced = " " + std::string(text);
  Ids ids;
  for (std::string_view rest = spaced;;) {
    const std::size_t mark = rest.find(kSpaceMark);
    const Ids part = model_->EncodeAsIds(rest.substr(0, mark));
    ids.insert(ids.end(), part.begin(), part.end());
    if (mark == rest.npos) return ids;
    for (const unsigned char byte : kSpaceMark) {
      ids.push_back(model_->PieceToId(fmt::format("<0x{:02X}>", byte)));
    }
    rest.remove_prefix(mark + kSpaceMark.size());
  }
}

std::string Subwords::piece(Id id) const {
  const std::string& token = model_->IdToPiece(id);
  if (model_->IsByte(id)) return {static_cast<char>(std::stoi(token.substr(1), nullptr, 16))};
  return replace_all(token, kSpaceMark, " ");
}

}  // namespace heed::text
