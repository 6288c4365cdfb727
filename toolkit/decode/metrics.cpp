// BLEU (Papineni et al., 2002) with exponential smoothing, chrF (Popović, 2015) with beta 2, and
// Levenshtein's distance.
#include "toolkit/decode/metrics.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

#include "toolkit/data/text/unicode.h"

namespace heed::text {
namespace {

// Views of one string, so that an n-gram is a view too.
using Tokens = std::vector<std::string_view>;
using Grams = std::unordered_map<std::string_view, std::int64_t>;

double ratio(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

Grams grams(const Tokens& tokens, std::size_t n) {
  Grams counts;
  for (std::size_t i = 0; i + n <= tokens.size(); ++i)
    ++counts[{tokens[i].begin(), tokens[i + n - 1].end()}];
  return counts;
}

// An n-gram matches as often as any one reference has it. The reference that is closest in length,
// or the shorter of two, gives the counts for references.
void count_overlaps(const Tokens& output, std::span<const Tokens> references,
                    std::span<Overlap> orders) {
  const Tokens& closest = *std::ranges::min_element(references, {}, [&](const Tokens& each) {
    return std::pair(std::abs(std::ssize(each) - std::ssize(output)), each.size());
  });
  for (std::int64_t n = 1; n <= std::ssize(orders); ++n) {
    Grams allowed = grams(references[0], n);
    for (const Tokens& reference : references.subspan(1)) {
      for (const auto& [gram, count] : grams(reference, n))
        allowed[gram] = std::max(allowed[gram], count);
    }
    Overlap& overlap = orders[n - 1] = {};
    overlap.reference = std::max<std::int64_t>(std::ssize(closest) - n + 1, 0);
    for (const auto& [gram, count] : grams(output, n)) {
      overlap.output += count;
      overlap.matched += std::min(count, allowed[gram]);
    }
  }
}

void count_word_overlaps(std::string_view output, std::span<const Reference> references,
                         BleuTokens kind, std::span<Overlap> orders) {
  std::vector<std::string> texts;
  for (const Reference& reference : references)
    texts.push_back(bleu_tokens(reference.written, kind));
  std::vector<Tokens> tokens(texts.size());
  std::ranges::transform(texts, tokens.begin(), words);
  count_overlaps(words(bleu_tokens(output, kind)), tokens, orders);
}

double f_score(std::span<const Overlap> overlaps) {
  double precision = 0;
  double recall = 0;
  int orders = 0;
  for (const Overlap& order : overlaps) {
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

// With the reference that scores best.
void count_character_overlaps(std::string_view output, std::span<const Reference> references,
                              std::span<Overlap> best) {
  const auto unspaced = [](std::string_view text) { return replace_all(squeeze(text), " ", ""); };
  std::vector<Overlap> orders(best.size());
  for (const Reference& reference : references) {
    count_overlaps(characters(unspaced(output)),
                   std::array{characters(unspaced(reference.written))}, orders);
    // chrF does not charge for n-grams of an order that the reference is too short to have.
    for (Overlap& order : orders) {
      if (order.reference == 0) order.output = 0;
    }
    if (&reference == references.data() || f_score(orders) > f_score(best))
      std::ranges::copy(orders, best.begin());
  }
}

template <class Sequence>
std::int64_t edit_distance(const Sequence& a, const Sequence& b) {
  std::vector<std::int32_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const auto& token : a) {
    std::int32_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::int32_t replaced = diagonal + (token == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, diagonal + 1, row[j] + 1});
    }
  }
  return row.back();
}

std::u32string code_points(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) codes += take_character(text);
  return codes;
}

template <class Cut>
Share fewest_edits(std::string_view output, std::span<const Reference> references, const Cut& cut) {
  Share best;
  for (const Reference& reference : references) {
    if (reference.spelt.empty() && &reference != references.data()) continue;
    const auto wanted = cut(reference.spelt);
    const Share edits{edit_distance(cut(output), wanted), std::ssize(wanted)};
    if (&reference == references.data() || edits.part < best.part) best = edits;
  }
  return best;
}

void add_overlaps(std::span<Overlap> totals, std::span<const Overlap> more) {
  for (std::size_t i = 0; i < totals.size(); ++i) {
    totals[i].output += more[i].output;
    totals[i].reference += more[i].reference;
    totals[i].matched += more[i].matched;
  }
}

}  // namespace

double Share::percent() const { return 100 * ratio(part, whole); }

Metrics::Metrics(std::string_view output, std::span<const Reference> references, BleuTokens kind) {
  count_word_overlaps(output, references, kind, words_);
  count_character_overlaps(output, references, characters_);
  const std::string normal = to_nfc(output);
  word_edits_ = fewest_edits(normal, references, words);
  character_edits_ = fewest_edits(normal, references, code_points);
  exact_ = {character_edits_.part == 0 ? 1 : 0, 1};
  const Tokens got = words(normal);
  const Tokens wanted = words(references[0].spelt);
  positions_.whole = std::ssize(wanted);
  for (std::size_t i = 0; i < std::min(got.size(), wanted.size()); ++i) {
    if (got[i] == wanted[i]) ++positions_.part;
  }
}

Metrics& Metrics::operator+=(const Metrics& other) {
  add_overlaps(words_, other.words_);
  add_overlaps(characters_, other.characters_);
  for (const auto share : {&Metrics::exact_, &Metrics::positions_, &Metrics::word_edits_,
                           &Metrics::character_edits_}) {
    (this->*share).part += (other.*share).part;
    (this->*share).whole += (other.*share).whole;
  }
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

double Metrics::chrf() const { return f_score(characters_); }

}  // namespace heed::text
