// Turns text into ids and back, by words, characters or subwords.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "toolkit/data/text/subwords.h"

namespace heed::text {

using Id = std::int32_t;
using Ids = std::vector<Id>;

inline constexpr Id kPadding = 0;
inline constexpr Id kUnknown = 1;
inline constexpr Id kStart = 2;
inline constexpr Id kEnd = 3;
inline constexpr Id kSpecialIds = 4;
inline constexpr std::array kSpecialTokens{"<pad>", "<unk>", "<s>", "</s>"};
inline constexpr Id kUnknownLabel = -1;

// Tags are words, and a Label is a whole field; neither has special ids.
enum class Unit : std::uint8_t { Subword, Word, Char, Tag, Label };

// What subwords and characters make of the white space within a text. Runs of format 1 squeezed
// each stretch of it to one space.
enum class Spaces : std::uint8_t { Kept, Squeezed };

std::string_view name(Unit unit);
// Throws UserError.
Unit parse_unit(std::string_view name);
inline bool has_special_ids(Unit unit) { return unit != Unit::Tag && unit != Unit::Label; }
// The text that tokens stand for: in NFC, and without white space at its ends.
std::string tidy(Unit unit, Spaces spaces, std::string_view text);
// Labels with one key may be one label: they differ in case, or as 1 and 1.0 do.
std::string label_key(std::string_view label);
// In a file of characters, `\n`, `\r` and `\t` stand for those.
std::string unescaped_character(std::string token);
// A tidy text's tokens. Not for subwords.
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
  Tokeniser(Unit unit, std::vector<std::string> tokens, Spaces spaces = Spaces::Kept);
  explicit Tokeniser(const Subwords& subwords, Spaces spaces = Spaces::Kept);

  // The inverse of `save`: a SentencePiece model, or one token a line. Throws UserError.
  static Tokeniser load(Unit unit, const std::string& saved, Spaces spaces = Spaces::Kept);
  std::string save() const;

  // Takes any UTF-8. Text that spells a special token is plain text. An unknown label is taken for
  // one that differs from it only in case.
  Ids encode(std::string_view text) const;
  // The part of the text that each id of `encode` stands for.
  std::vector<std::string> pieces(std::string_view text) const;
  // Valid UTF-8.
  std::string decode(std::span<const Id> ids) const;
  // The same, from pieces.
  std::string join(std::span<const std::string> pieces) const;
  std::string piece(Id id) const;

  Unit unit() const { return unit_; }
  Spaces spaces() const { return spaces_; }
  bool has(std::string_view token) const { return ids_.contains(token); }
  const std::vector<std::string>& tokens() const { return tokens_; }
  std::int64_t size() const { return std::ssize(tokens_); }

 private:
  Id find(std::string_view token) const;

  Unit unit_;
  Spaces spaces_;
  std::vector<std::string> tokens_;
  StringMap<Id> ids_;
  StringMap<Id> folded_ids_;  // Of labels, by their keys.
  std::shared_ptr<const Subwords> subwords_;
};

}  // namespace heed::text
