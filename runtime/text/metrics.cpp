// BLEU (Papineni et al., 2002) with exponential smoothing, and chrF (Popović, 2015) with beta 2.
#include "runtime/text/metrics.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/text/unicode.h"

namespace heed::text {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_stop(char c) { return c == '.' || c == ','; }

// The characters that sacreBLEU's zh sets apart, which take in the symbols from U+2001 on.
bool stands_alone_in_chinese(char32_t c) {
  constexpr std::array<std::pair<char32_t, char32_t>, 13> kRanges{{
      {0x2001, 0x2a6d},
      {0x2e80, 0x2fdf},
      {0x2ff0, 0x303f},
      {0x3100, 0x312f},
      {0x31a0, 0x31ef},
      {0x3200, 0x4db5},
      {0x4e00, 0x9fbb},
      {0xf900, 0xfa2d},
      {0xfa30, 0xfa6a},
      {0xfa70, 0xfad9},
      {0xfe10, 0xfe1f},
      {0xfe30, 0xfe4f},
      {0xff00, 0xffef},
  }};
  return std::ranges::any_of(kRanges,
                             [&](auto range) { return range.first <= c && c <= range.second; });
}

bool is_symbol(char32_t c) {
  return std::u32string_view(UR"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)").find(c) != std::u32string::npos;
}

std::string set_apart(std::string_view text, bool (*alone)(char32_t)) {
  std::string result;
  while (!text.empty()) {
    const auto* begin = text.begin();
    const char* gap = alone(take_character(text)) ? " " : "";
    result.append(gap).append(begin, text.begin()).append(gap);
  }
  return result;
}

// Finds pairs of neighbours from left to right, never overlapping, and puts spaces round one of
// each pair: the first or the second.
std::string separate(std::string_view text, bool (*matches)(char, char), bool first) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i + 1 == text.size() || !matches(text[i], text[i + 1])) {
      result += text[i];
    } else {
      result += {first ? ' ' : text[i], first ? text[i] : ' ', first ? ' ' : text[i + 1],
                 first ? text[i + 1] : ' '};
      ++i;
    }
  }
  return result;
}

// Stops and commas stay within numbers, and hyphens within words.
std::string separate_punctuation(std::string_view text) {
  std::string result = set_apart(text, is_symbol);
  result = separate(result, [](char a, char b) { return !is_digit(a) && is_stop(b); }, false);
  result = separate(result, [](char a, char b) { return is_stop(a) && !is_digit(b); }, true);
  return separate(result, [](char a, char b) { return is_digit(a) && b == '-'; }, false);
}

std::string without_markup(std::string text) {
  for (const auto& [from, to] : {std::pair{"<skipped>", ""},
                                 {"&quot;", "\""},
                                 {"&amp;", "&"},
                                 {"&lt;", "<"},
                                 {"&gt;", ">"}}) {
    text = replace_all(std::move(text), from, to);
  }
  return text;
}

// The tokens of each list are views of one string, so an n-gram is a view too.
void count_overlaps(const std::vector<std::string_view>& output,
                    const std::vector<std::string_view>& reference, std::span<Overlap> orders) {
  for (std::size_t n = 1; n <= orders.size(); ++n) {
    const auto gram = [n](const std::vector<std::string_view>& tokens, std::size_t i) {
      return std::string_view(tokens[i].begin(), tokens[i + n - 1].end());
    };
    Overlap& overlap = orders[n - 1];
    std::unordered_map<std::string_view, std::int64_t> unmatched;
    for (std::size_t i = 0; i + n <= reference.size(); ++i) {
      ++overlap.reference;
      ++unmatched[gram(reference, i)];
    }
    for (std::size_t i = 0; i + n <= output.size(); ++i) {
      ++overlap.output;
      if (unmatched[gram(output, i)]-- > 0) ++overlap.matched;
    }
  }
}

void add_overlaps(std::span<Overlap> totals, std::span<const Overlap> more) {
  for (std::size_t i = 0; i < totals.size(); ++i) {
    totals[i].output += more[i].output;
    totals[i].reference += more[i].reference;
    totals[i].matched += more[i].matched;
  }
}

double ratio(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

std::string bleu_tokens(std::string_view text, BleuTokens kind) {
  std::string line = squeeze(text);
  switch (kind) {
    case BleuTokens::Standard:
      return squeeze(separate_punctuation(" " + without_markup(line) + " "));
    case BleuTokens::Char:
      return squeeze(set_apart(line, [](char32_t) { return true; }));
    case BleuTokens::Chinese:
      return squeeze(separate_punctuation(set_apart(line, stands_alone_in_chinese)));
    case BleuTokens::None:
      break;
  }
  return line;
}

Metrics::Metrics(std::string_view output, std::string_view reference, BleuTokens kind) : lines_(1) {
  count_overlaps(words(bleu_tokens(output, kind)), words(bleu_tokens(reference, kind)), words_);
  count_overlaps(characters(replace_all(squeeze(output), " ", "")),
                 characters(replace_all(squeeze(reference), " ", "")), characters_);
  // chrF does not charge for n-grams of an order that the reference is too short to have.
  for (Overlap& order : characters_) {
    if (order.reference == 0) order.output = 0;
  }
  const std::vector<std::string_view> got = words(output);
  const std::vector<std::string_view> wanted = words(reference);
  exact_ = got == wanted ? 1 : 0;
  positions_ = std::ssize(wanted);
  for (std::size_t i = 0; i < std::min(got.size(), wanted.size()); ++i) {
    if (got[i] == wanted[i]) ++right_positions_;
  }
}

Metrics& Metrics::operator+=(const Metrics& other) {
  add_overlaps(words_, other.words_);
  add_overlaps(characters_, other.characters_);
  lines_ += other.lines_;
  exact_ += other.exact_;
  positions_ += other.positions_;
  right_positions_ += other.right_positions_;
  return *this;
}

double Metrics::bleu() const {
  if (words_.front().matched == 0 || words_.back().output == 0) return 0;
  double product = 1;
  std::int64_t smoothing = 1;
  for (const Overlap& order : words_) {
    if (order.matched == 0) smoothing *= 2;
    product *= order.matched == 0 ? ratio(1, smoothing * order.output)
                                  : ratio(order.matched, order.output);
  }
  const double brevity = std::min(1.0, std::exp(1 - ratio(words_[0].reference, words_[0].output)));
  return 100 * brevity * std::pow(product, 1.0 / static_cast<double>(words_.size()));
}

double Metrics::chrf() const {
  double precision = 0;
  double recall = 0;
  int orders = 0;
  for (const Overlap& order : characters_) {
    if (order.output == 0 || order.reference == 0) continue;
    precision += ratio(order.matched, order.output);
    recall += ratio(order.matched, order.reference);
    ++orders;
  }
  constexpr double kBetaSquared = 4;
  if (precision == 0) return 0;
  return 100 * (1 + kBetaSquared) * precision * recall / (kBetaSquared * precision + recall) /
         orders;
}

double Metrics::exact_match() const { return 100 * ratio(exact_, lines_); }

double Metrics::word_accuracy() const { return 100 * ratio(right_positions_, positions_); }

}  // namespace heed::text
