// Turns text into ids and back.
#include "runtime/text/tokeniser.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ir/error.h"
#include "runtime/text/unicode.h"

namespace heed::text {
namespace {

constexpr std::array<std::string_view, 5> kUnitNames{"subword", "word", "char", "tag", "label"};

}  // namespace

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

Tokeniser::Tokeniser(Unit unit, std::vector<std::string> tokens)
    : unit_(unit), tokens_(std::move(tokens)) {
  const Id first = has_special_ids(unit) ? kSpecialIds : 0;
  if (size() <= first) throw UserError("the vocabulary is empty");
  for (Id id = first; id < size(); ++id) {
    if (!ids_.emplace(tokens_[id], id).second) {
      throw UserError(fmt::format("the vocabulary lists `{}` twice", tokens_[id]));
    }
  }
}

Tokeniser::Tokeniser(const Subwords& subwords)
    : unit_(Unit::Subword),
      tokens_(subwords.tokens()),
      subwords_(std::make_shared<Subwords>(subwords)) {}

Tokeniser Tokeniser::load(Unit unit, const std::string& saved) {
  if (unit == Unit::Subword) return Tokeniser(Subwords(saved));
  std::vector<std::string> tokens = split(saved, '\n');
  if (tokens.back().empty()) tokens.pop_back();
  return {unit, std::move(tokens)};
}

std::string Tokeniser::save() const {
  return subwords_ ? subwords_->save() : fmt::format("{}\n", fmt::join(tokens_, "\n"));
}

Ids Tokeniser::encode(std::string_view text) const {
  if (subwords_) return subwords_->encode(text);
  const Id unknown = has_special_ids(unit_) ? kUnknown : kUnknownLabel;
  Ids ids;
  for (const std::string_view token : cut(unit_, text)) {
    const auto found = ids_.find(token);
    ids.push_back(found == ids_.end() ? unknown : found->second);
  }
  return ids;
}

std::vector<std::string> Tokeniser::pieces(std::string_view text) const {
  std::vector<std::string> result;
  if (subwords_) {
    for (const Id id : encode(text)) result.push_back(piece(id));
  } else {
    for (const std::string_view token : cut(unit_, text)) result.emplace_back(token);
  }
  return result;
}

std::string Tokeniser::piece(Id id) const { return subwords_ ? subwords_->piece(id) : tokens_[id]; }

std::string Tokeniser::join(std::span<const std::string> pieces) const {
  const char* separator = unit_ == Unit::Subword || unit_ == Unit::Char ? "" : " ";
  // Byte tokens can spell half a character, or a newline.
  return squeeze(repair(fmt::format("{}", fmt::join(pieces, separator))));
}

std::string Tokeniser::decode(std::span<const Id> ids) const {
  std::vector<std::string> pieces;
  for (const Id id : ids) pieces.push_back(piece(id));
  return join(pieces);
}

}  // namespace heed::text
