// Tells a list's tokens from their counts, and its special tokens from its words.
#include "toolkit/data/text/vocabulary_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>
#include <utility>

#include "ir/error.h"
#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

using Strings = std::vector<std::string>;

// Or a score, as in SentencePiece's lists.
bool is_count(std::string_view text) {
  double number = 0;
  return text.find_first_of("0123456789") != text.npos &&
         std::from_chars(text.begin(), text.end(), number).ptr == text.end();
}

// As `uniq -c` writes them.
bool counts_come_first(const Strings& lines) {
  const auto count_at = [](std::size_t place) {
    return [place](const std::string& line) {
      const std::vector<std::string_view> parts = words(line);
      return parts.size() == 2 && is_count(parts[place]);
    };
  };
  return std::ranges::all_of(lines, count_at(0)) && !std::ranges::all_of(lines, count_at(1));
}

// A label may end in a number, as `class 1` does; but then the labels would be equal without them.
bool labels_have_counts(const Strings& lines) {
  std::set<std::string_view> labels;
  return std::ranges::all_of(lines, [&](std::string_view line) {
    const std::size_t gap = line.rfind(' ');
    return gap != line.npos && is_count(line.substr(gap + 1)) &&
           labels.insert(line.substr(0, gap)).second;
  });
}

// One of `gaps` may set a count apart.
std::string token_of(std::string_view line, Unit unit, const char* gaps = " \t") {
  line = line.substr(0, line.size() > 1 ? line.find_last_not_of(" \t") + 1 : line.size());
  const std::size_t gap = line.find_last_of(gaps);
  if (gap != line.npos && (unit == Unit::Char || !is_blank(line.substr(0, gap))) &&
      is_count(line.substr(gap + 1)))
    line = line.substr(0, gap);
  if (unit != Unit::Char) return squeeze(line);
  return is_blank(line) ? std::string(line) : unescaped_character(squeeze(line));
}

// In any case and any brackets. Brackets alone make nothing special: chemistry has [C] and [O].
bool is_special(const std::string& token) {
  constexpr std::array kNames{"pad",   "padding", "unk", "unknown", "oov", "bos", "sos", "eos",
                              "start", "end",     "go",  "blank",   "cls", "sep", "mask"};
  std::string name = fold_case(token);
  if (name == "<s>" || name == "</s>" || name.starts_with("[unused")) return true;
  std::erase_if(name,
                [](char c) { return std::string_view("<>[]_|@").find(c) != std::string::npos; });
  return std::ranges::count(kNames, name) != 0;
}

void add_special_ids(Strings& tokens) {
  const auto fifth = tokens.begin() + std::min<std::int64_t>(kSpecialIds, std::ssize(tokens));
  // `end` and `go` are words too, so a bare name counts only among four special tokens.
  const auto is_word = [](const std::string& token) {
    return !is_special(token) || std::isalpha(static_cast<unsigned char>(token[0])) != 0;
  };
  const bool all = std::count_if(tokens.begin(), fifth, is_special) == kSpecialIds;
  tokens.erase(tokens.begin(), all ? fifth : std::find_if(tokens.begin(), fifth, is_word));
  tokens.insert(tokens.begin(), kSpecialTokens.begin(), kSpecialTokens.end());
}

}  // namespace

Tokeniser read_vocabulary(LineReader lines, Unit unit) {
  Strings tokens;
  while (const auto line = lines.next()) tokens.push_back(to_nfc(*line));
  while (!tokens.empty() && token_of(tokens.back(), unit).empty()) tokens.pop_back();
  const char* gaps = unit != Unit::Label || labels_have_counts(tokens) ? " \t" : "\t";
  const bool counts_first = unit != Unit::Label && counts_come_first(tokens);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    std::string& token = tokens[i];
    token = counts_first ? std::string(words(token)[1]) : token_of(token, unit, gaps);
    const bool may_be_special = has_special_ids(unit) && i < kSpecialIds && is_special(token);
    if (may_be_special || cut(unit, token).size() == 1) continue;
    throw UserError(fmt::format("{}:{}: {}", lines.name(), i + 1,
                                token.empty()
                                    ? "a blank line leaves an id without its token"
                                    : fmt::format("`{:.40}` is not one {}", token, name(unit))));
  }
  if (has_special_ids(unit)) add_special_ids(tokens);
  try {
    return {unit, std::move(tokens)};
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", lines.name(), error.what()));
  }
}

}  // namespace heed::text
