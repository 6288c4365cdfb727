// Turns text into ids and back, and learns a vocabulary from counts.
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

// In text without spaces nearly every "word" is new, so learning subwords needs a bound.
constexpr std::size_t kMaxSubwordSampleBytes = std::size_t{16} << 20;

std::vector<std::string_view> cut(Unit unit, std::string_view text) {
  if (unit == Unit::Label && !text.empty()) return {text};
  return unit == Unit::Char ? characters(text) : words(text);
}

}  // namespace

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

void TokenCounter::add(std::string_view text) {
  for (const std::string_view token : cut(unit_, text)) {
    if (const auto found = positions_.find(token); found != positions_.end()) {
      ++counts_[found->second].second;
    } else if (unit_ != Unit::Subword || bytes_ < kMaxSubwordSampleBytes) {
      positions_.emplace(token, counts_.size());
      counts_.emplace_back(token, 1);
      bytes_ += token.size();
    }
  }
}

Tokeniser TokenCounter::learn(std::int64_t min_count, std::int64_t size) const {
  if (counts_.empty())
    throw UserError(
        "every example was skipped, so there is nothing to train on; is a column or a file empty?");
  if (unit_ == Unit::Subword) return Tokeniser(Subwords::learn(counts_, size));
  Counts ranked = counts_;
  std::ranges::stable_sort(ranked, std::greater<>(), &Counts::value_type::second);
  const bool open = has_special_ids(unit_);
  std::vector<std::string> tokens;
  if (open) tokens = {"<pad>", "<unk>", "<s>", "</s>"};
  for (auto& [token, count] : ranked) {
    if (open && (count < min_count || std::ssize(tokens) == size)) break;
    tokens.push_back(std::move(token));
  }
  if (open && tokens.size() == kSpecialIds) {
    throw UserError(
        fmt::format("no {} occurs {} times or more; lower --min-count", name(unit_), min_count));
  }
  return {unit_, std::move(tokens)};
}

}  // namespace heed::text
