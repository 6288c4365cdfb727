// Compares outputs with references: BLEU and chrF as sacreBLEU has them by default, exact match,
// and error rates.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "toolkit/decode/bleu_tokens.h"

namespace heed::text {

struct Reference {
  std::string_view written;  // As its file has it, for BLEU and chrF.
  std::string spelt;         // As the model would write it, for the other measures.
};

// The counts of one n-gram order.
struct Overlap {
  std::int64_t output = 0;
  std::int64_t reference = 0;
  std::int64_t matched = 0;
};

struct Share {
  std::int64_t part = 0;
  std::int64_t whole = 0;

  double percent() const;
};

// All are in percent.
class Metrics {
 public:
  Metrics() = default;
  // Of one line, which has at least one reference.
  Metrics(std::string_view output, std::span<const Reference> references, BleuTokens kind);
  Metrics& operator+=(const Metrics& other);

  std::int64_t lines() const { return exact_.whole; }
  double bleu() const;
  double chrf() const;
  double exact_match() const { return exact_.percent(); }
  // The share of the first references' words that the output has at the same position.
  double word_accuracy() const { return positions_.percent(); }
  // The fewest edits that give a reference, over that reference's length.
  double word_error_rate() const { return word_edits_.percent(); }
  double character_error_rate() const { return character_edits_.percent(); }

 private:
  std::array<Overlap, 4> words_;
  std::array<Overlap, 6> characters_;
  Share exact_;
  Share positions_;
  Share word_edits_;
  Share character_edits_;
};

}  // namespace heed::text
