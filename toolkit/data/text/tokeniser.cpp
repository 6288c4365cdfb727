// Turns text into ids and back.
#include "toolkit/data/text/tokeniser.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ir/error.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

constexpr std::array<std::string_view, 5> kUnitNames{"subword", "word", "char", "tag", "label"};

// Within a file of one character a line.
constexpr std::array<std::pair<const char*, const char*>, 3> kEscapes{
    {{"\n", "\\n"}, {"\r", "\\r"}, {"\t", "\\t"}}};

bool keeps_spaces(Unit unit, Spaces spaces) {
  return spaces == Spaces::Kept && (unit == Unit::Subword || unit == Unit::Char);
}

}  // namespace

std::string tidy(Unit unit, Spaces spaces, std::string_view text) {
  return keeps_spaces(unit, spaces) ? replace_all(to_nfc(trim(text)), "\r\n", "\n")
                                    : squeeze(to_nfc(text));
}

std::string label_key(std::string_view label) {
  const bool whole =
      label.ends_with(".0") && label.find_first_not_of("-0123456789") == label.size() - 2;
  return fold_case(label.substr(0, label.size() - (whole ? 2 : 0)));
}

std::string unescaped_character(std::string token) {
  for (const auto& [character, escape] : kEscapes) {
    if (token == escape) token = character;
  }
  return token;
}

std::vector<std::string_view> cut(Unit unit, std::string_view text) {
  if (unit == Unit::Label && !text.empty()) return {text};
  return unit == Unit::Char ? characters(text) : words(text);
}

std::string_view name(Unit unit) { return kUnitNames[static_cast<int>(unit)]; }

Unit parse_unit(std::string_view name) {
  const auto* found = std::ranges::find(kUnitNames, name);
  if (found == kUnitNames.end()) throw UserError(fmt::format("`{}` is no kind of token", name));
  return static_cast<Unit>(found - kUnitNames.begin());
}

Tokeniser::Tokeniser(Unit unit, std::vector<std::string> tokens, Spaces spaces)
    : unit_(unit), spaces_(spaces), tokens_(std::move(tokens)) {
  const Id first = has_special_ids(unit) ? kSpecialIds : 0;
  if (size() <= first) throw UserError("the vocabulary is empty");
  for (Id id = first; id < size(); ++id) {
    if (!ids_.emplace(tokens_[id], id).second) {
      throw UserError(fmt::format("the vocabulary lists `{}` twice", tokens_[id]));
    }
    if (!has_special_ids(unit)) folded_ids_.emplace(label_key(tokens_[id]), id);
  }
}

Tokeniser::Tokeniser(const Subwords& subwords, Spaces spaces)
    : unit_(Unit::Subword),
      spaces_(spaces),
      tokens_(subwords.tokens()),
      subwords_(std::make_shared<Subwords>(subwords)) {}

Tokeniser Tokeniser::load(Unit unit, const std::string& saved, Spaces spaces) {
  if (unit == Unit::Subword) return Tokeniser(Subwords(saved), spaces);
  std::vector<std::string> tokens = split(saved, '\n');
  if (tokens.back().empty()) tokens.pop_back();
  if (unit == Unit::Char) std::ranges::transform(tokens, tokens.begin(), unescaped_character);
  return {unit, std::move(tokens), spaces};
}

std::string Tokeniser::save() const {
  if (subwords_) return subwords_->save();
  std::string saved;
  for (std::string_view token : tokens_) {
    for (const auto& [character, escape] : kEscapes) {
      if (token == character) token = escape;
    }
    saved.append(token).append("\n");
  }
  return saved;
}

Id Tokeniser::find(std::string_view token) const {
  if (const auto found = ids_.find(token); found != ids_.end()) return found->second;
  if (has_special_ids(unit_)) return kUnknown;
  const auto found = folded_ids_.find(label_key(token));
  return found == folded_ids_.end() ? kUnknownLabel : found->second;
}

Ids Tokeniser::encode(std::string_view text) const {
  const std::string tidied = tidy(unit_, spaces_, text);
  if (subwords_) return subwords_->encode(tidied);
  Ids ids;
  for (const std::string_view token : cut(unit_, tidied)) ids.push_back(find(token));
  return ids;
}

std::vector<std::string> Tokeniser::pieces(std::string_view text) const {
  std::vector<std::string> result;
  if (subwords_) {
    for (const Id id : encode(text)) result.push_back(piece(id));
    return result;
  }
  const std::string tidied = tidy(unit_, spaces_, text);
  for (const std::string_view token : cut(unit_, tidied)) {
    const Id label = has_special_ids(unit_) ? kUnknownLabel : find(token);
    result.emplace_back(label == kUnknownLabel ? token : tokens_[label]);
  }
  return result;
}

std::string Tokeniser::piece(Id id) const { return subwords_ ? subwords_->piece(id) : tokens_[id]; }

std::string Tokeniser::join(std::span<const std::string> pieces) const {
  const char* separator = unit_ == Unit::Subword || unit_ == Unit::Char ? "" : " ";
  // Byte tokens can spell half a character.
  std::string text = repair(fmt::format("{}", fmt::join(pieces, separator)));
  if (!keeps_spaces(unit_, spaces_)) return squeeze(text);
  if (subwords_ && text.starts_with(' ')) text.erase(0, 1);  // Encoding added it.
  return std::string(trim(text));
}

std::string Tokeniser::decode(std::span<const Id> ids) const {
  std::vector<std::string> pieces;
  for (const Id id : ids) pieces.push_back(piece(id));
  return join(pieces);
}

}  // namespace heed::text
