// Learns a vocabulary from a corpus, or adds a corpus's new tokens to one.
#pragma once

#include <optional>

#include "toolkit/data/text/tokeniser.h"

namespace heed::text {

struct VocabularyOptions {
  std::int64_t min_count = 2;       // For words and characters.
  std::int64_t size = 0;            // The most tokens; 0 suits the corpus.
  std::optional<bool> fold_labels;  // Whether labels that differ only in case are one.
};

class TokenCounter {
 public:
  explicit TokenCounter(Unit unit) : unit_(unit) {}
  // The tokens of `base`, which is not of subwords, will keep their ids.
  explicit TokenCounter(const Tokeniser& base) : unit_(base.unit()), base_(base) {}

  void add(std::string_view text);
  // Throws UserError.
  Tokeniser learn(const VocabularyOptions& options) const;

 private:
  void count(std::string_view token);

  Unit unit_;
  std::optional<Tokeniser> base_;
  StringMap<std::int64_t> positions_;
  Counts counts_;  // In order of first appearance.
  std::size_t bytes_ = 0;
};

}  // namespace heed::text
