// Turns text into ids and back, by words, characters or subwords; and learns how from a corpus.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/text/subwords.h"

namespace heed::text {

using Id = std::int32_t;
using Ids = std::vector<Id>;

inline constexpr Id kPadding = 0;
inline constexpr Id kUnknown = 1;
inline constexpr Id kStart = 2;
inline constexpr Id kEnd = 3;
inline constexpr Id kSpecialIds = 4;
inline constexpr Id kUnknownLabel = -1;

// Tags are words, and a Label is a whole field; neither has special ids.
enum class Unit : std::uint8_t { Subword, Word, Char, Tag, Label };

std::string_view name(Unit unit);
// Throws UserError.
Unit parse_unit(std::string_view name);
inline bool has_special_ids(Unit unit) { return unit != Unit::Tag && unit != Unit::Label; }
// Into tokens; for subwords, into words.
std::vector<std::string_view> cut(Unit unit, std::string_view text);

// Lets a map of strings be searched by a view.
struct StringHash : std::hash<std::string_view> {
  using is_transparent = void;
};
template <class T>
using StringMap = std::unordered_map<std::string, T, StringHash, std::equal_to<>>;

class Tokeniser {
 public:
  // `tokens` lists every id's token, special ids included. Throws UserError if one repeats.
  Tokeniser(Unit unit, std::vector<std::string> tokens);
  explicit Tokeniser(const Subwords& subwords);

  // The inverse of `save`: a SentencePiece model, or one token a line. Throws UserError.
  static Tokeniser load(Unit unit, const std::string& saved);
  std::string save() const;

  // `text` must be squeezed. Text that spells a special token is plain text.
  Ids encode(std::string_view text) const;
  // The part of the text that each id of `encode` stands for.
  std::vector<std::string> pieces(std::string_view text) const;
  // Valid UTF-8, on one line.
  std::string decode(std::span<const Id> ids) const;
  // The same, from pieces.
  std::string join(std::span<const std::string> pieces) const;
  std::string piece(Id id) const;

  Unit unit() const { return unit_; }
  const std::vector<std::string>& tokens() const { return tokens_; }
  std::int64_t size() const { return std::ssize(tokens_); }

 private:
  Unit unit_;
  std::vector<std::string> tokens_;
  StringMap<Id> ids_;
  std::shared_ptr<const Subwords> subwords_;
};

class TokenCounter {
 public:
  explicit TokenCounter(Unit unit) : unit_(unit) {}

  void add(std::string_view text);
  // `min_count` applies to words and characters. A `size` of 0 suits the corpus.
  Tokeniser learn(std::int64_t min_count, std::int64_t size) const;

 private:
  Unit unit_;
  StringMap<std::int64_t> positions_;
  Counts counts_;  // In order of first appearance.
  std::size_t bytes_ = 0;
};

}  // namespace heed::text
