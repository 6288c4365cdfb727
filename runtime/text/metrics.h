// BLEU, chrF and exact match over a corpus, equal to sacreBLEU's with its default settings.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace heed::text {

// sacreBLEU's 13a, none, char and zh.
enum class BleuTokens : std::uint8_t { Standard, None, Char, Chinese };

// Tokens with one space between them.
std::string bleu_tokens(std::string_view text, BleuTokens kind);

// The counts of one n-gram order.
struct Overlap {
  std::int64_t output = 0;
  std::int64_t reference = 0;
  std::int64_t matched = 0;
};

// Scores run from 0 to 100.
class Metrics {
 public:
  Metrics() = default;
  // Of one line.
  Metrics(std::string_view output, std::string_view reference, BleuTokens kind);
  Metrics& operator+=(const Metrics& other);

  std::int64_t lines() const { return lines_; }
  double bleu() const;
  double chrf() const;
  double exact_match() const;
  // The share of the references' words that the output has at the same position.
  double word_accuracy() const;

 private:
  std::array<Overlap, 4> words_;
  std::array<Overlap, 6> characters_;
  std::int64_t lines_ = 0;
  std::int64_t exact_ = 0;
  std::int64_t positions_ = 0;
  std::int64_t right_positions_ = 0;
};

}  // namespace heed::text
