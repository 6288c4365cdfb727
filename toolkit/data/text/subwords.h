// Byte-pair subwords by SentencePiece, set up so that any text comes back exactly as it went in.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace heed::text {

// SentencePiece writes a space as this, and so would turn a real one into a space.
inline constexpr std::string_view kSpaceMark = "\u2581";

using Counts = std::vector<std::pair<std::string, std::int64_t>>;

class Subwords {
 public:
  // From a serialised model. Throws UserError.
  explicit Subwords(const std::string& saved);
  // Has at most `size` tokens; a `size` of 0 suits the corpus.
  static Subwords learn(const Counts& words, std::int64_t size);

  std::string save() const;
  std::vector<std::string> tokens() const;
  std::vector<std::int32_t> encode(std::string_view text) const;
  // The bytes that an id stands for.
  std::string piece(std::int32_t id) const;

 private:
  std::shared_ptr<sentencepiece::SentencePieceProcessor> model_;
};

}  // namespace heed::text
