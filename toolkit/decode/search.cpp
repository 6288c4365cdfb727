// Beam search and sampling, which differ only in how a step's continuations are chosen.
#include "toolkit/decode/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "runtime/random.h"

namespace heed::search {
namespace {

using text::Id;

constexpr float kImpossible = -std::numeric_limits<float>::infinity();

struct Candidate {
  double log_probability = 0;  // Of all that follows the prefix.
  int parent = 0;              // A position among the live hypotheses.
  Id token = 0;
};

// Keeps the `limit` likeliest in order; of equals, the first offered.
void offer(std::vector<Candidate>& best, const Candidate& candidate, std::size_t limit) {
  best.insert(std::ranges::upper_bound(best, candidate.log_probability, std::greater<>(),
                                       &Candidate::log_probability),
              candidate);
  if (best.size() > limit) best.pop_back();
}

// The search for one request.
class Search {
 public:
  Search(const Request& request, const Options& options, std::int32_t first_row)
      : request_(request),
        options_(options),
        first_row_(first_row),
        live_(options.sample ? options.n_best : 1),
        random_("sample", {options.seed, request.key}) {}

  std::int32_t live() const { return static_cast<std::int32_t>(live_.size()); }
  bool done() const { return live_.empty(); }
  std::vector<Hypothesis> take_results() { return std::move(finished_); }

  // Chooses continuations from the decoder's latest step, and says what its rows do next.
  void advance(const Decoder& decoder, std::span<std::int32_t> parents, std::span<Id> previous) {
    std::vector<Candidate> chosen;
    for (int parent = 0; parent < std::ssize(live_); ++parent) {
      const std::int32_t row = first_row_ + parent;
      if (is_forced(live_[parent].ids)) {
        force(parent, decoder.next(row).log_probabilities, chosen);
      } else if (options_.sample) {
        draw(parent, decoder.next(row).log_probabilities, chosen);
      } else if (!decoder.shortlist || !keep_best(parent, decoder.shortlist(row), chosen)) {
        keep_best(parent, decoder.next(row), chosen);
      }
    }
    std::vector<Hypothesis> next;
    for (const Candidate& candidate : chosen) {
      Hypothesis hypothesis = live_[candidate.parent];
      hypothesis.rows.push_back(first_row_ + candidate.parent);
      hypothesis.log_probability = candidate.log_probability;
      if (candidate.token == text::kEnd) {
        if (std::ssize(hypothesis.ids) >= request_.max_length) {
          const auto values = decoder.next(hypothesis.rows.back()).log_probabilities;
          hypothesis.cut = std::ranges::max(values) > values[text::kEnd];
        }
        finish(std::move(hypothesis));
        continue;
      }
      hypothesis.ids.push_back(candidate.token);
      parents[first_row_ + next.size()] = candidate.parent;
      previous[first_row_ + next.size()] = candidate.token;
      next.push_back(std::move(hypothesis));
    }
    live_ = std::move(next);
    // The likeliest come first. Whatever would take a hopeless one's place is hopeless too.
    while (!live_.empty() && !can_win(live_.back())) live_.pop_back();
  }

 private:
  double score(double log_probability, std::int64_t length) const {
    const std::int64_t chosen = std::max<std::int64_t>(length - std::ssize(request_.prefix), 0);
    return log_probability / std::pow(chosen + 1, options_.length_penalty);
  }

  bool is_forced(const text::Ids& ids) const {
    return std::ssize(ids) <
           std::min<std::int64_t>(std::ssize(request_.prefix), request_.max_length);
  }

  // The prefix's probability is kept apart, since it may be small enough to swamp what follows.
  void force(int parent, std::span<const float> values, std::vector<Candidate>& chosen) {
    const Id token = request_.prefix[live_[parent].ids.size()];
    if (parent == 0) prefix_log_probability_ += values[token];
    chosen.push_back({0, parent, token});
  }

  // Log-probabilities only fall, so the most that a hypothesis can score is what it has now,
  // spread over the greatest length.
  bool can_win(const Hypothesis& live) const {
    return std::ssize(finished_) < options_.n_best ||
           score(live.log_probability, request_.max_length) > finished_.back().score;
  }

  void finish(Hypothesis hypothesis) {
    hypothesis.score = score(hypothesis.log_probability, std::ssize(hypothesis.ids));
    hypothesis.log_probability += prefix_log_probability_;
    const auto place =
        std::ranges::upper_bound(finished_, hypothesis.score, std::greater<>(), &Hypothesis::score);
    finished_.insert(place, std::move(hypothesis));
    if (std::ssize(finished_) > options_.n_best) finished_.pop_back();
  }

  bool may_follow(const text::Ids& ids, Id token) const {
    const std::int64_t length = std::ssize(ids);
    if (length >= request_.max_length) return token == text::kEnd;
    if (token == text::kPadding || token == text::kStart) return false;
    if (token == text::kUnknown && !options_.allow_unknown) return false;
    if (token == text::kEnd) return length >= options_.min_length;
    const int context = options_.no_repeat - 1;
    for (std::int64_t i = context; context >= 0 && i < length; ++i) {
      if (ids[i] == token && std::equal(ids.end() - context, ids.end(), ids.begin() + i - context))
        return false;
    }
    return true;
  }

  bool can_enter(int parent, float value, const std::vector<Candidate>& best) const {
    return std::ssize(best) < options_.beam
               ? value > kImpossible
               : live_[parent].log_probability + value > best.back().log_probability;
  }

  void offer_run(int parent, const Shortlist::Run& run, std::vector<Candidate>& best) const {
    for (Id token = run.first; const float value : run.log_probabilities) {
      if (can_enter(parent, value, best) && may_follow(live_[parent].ids, token))
        offer(best, {live_[parent].log_probability + value, parent, token}, options_.beam);
      ++token;
    }
  }

  void keep_best(int parent, const Distribution& distribution, std::vector<Candidate>& best) const {
    const auto& [values, peaks] = distribution;
    for (std::int64_t run = 0; run * kTokensPerPeak < std::ssize(values); ++run) {
      if (run < std::ssize(peaks) && !can_enter(parent, peaks[run], best)) continue;
      const auto first = static_cast<Id>(run * kTokensPerPeak);
      const std::int64_t count = std::min(kTokensPerPeak, std::ssize(values) - first);
      offer_run(parent, {first, values.subspan(first, count)}, best);
    }
  }

  // Returns false, and changes nothing, if a token that is not listed could enter or tie.
  bool keep_best(int parent, const Shortlist& list, std::vector<Candidate>& best) const {
    std::vector<Candidate> tried = best;
    for (const Shortlist::Run& run : list.runs) offer_run(parent, run, tried);
    const bool settled = std::ssize(tried) == options_.beam &&
                         live_[parent].log_probability + list.rest < tried.back().log_probability;
    if (settled) best = std::move(tried);
    return settled;
  }

  void draw(int parent, std::span<const float> values, std::vector<Candidate>& chosen) {
    std::vector<Id> tokens;
    for (Id token = 0; token < std::ssize(values); ++token) {
      if (values[token] > kImpossible && may_follow(live_[parent].ids, token))
        tokens.push_back(token);
    }
    if (tokens.empty()) return;
    const auto likelier = [&](Id a, Id b) {
      return std::pair(values[a], b) > std::pair(values[b], a);
    };
    if (options_.top_k > 0 && options_.top_k < std::ssize(tokens)) {
      std::ranges::partial_sort(tokens, tokens.begin() + options_.top_k, likelier);
      tokens.resize(options_.top_k);
    }
    if (options_.top_p < 1) std::ranges::sort(tokens, likelier);

    const double top = values[std::ranges::min(tokens, likelier)];
    std::vector<double> cumulative;
    cumulative.reserve(tokens.size());
    double total = 0;
    for (const Id token : tokens) {
      cumulative.push_back(total += std::exp((values[token] - top) / options_.temperature));
    }
    const auto last = std::ranges::lower_bound(cumulative, options_.top_p * total);
    const auto drawn = std::upper_bound(cumulative.begin(), last, random_.uniform() * *last);
    const Id token = tokens[drawn - cumulative.begin()];
    chosen.push_back({live_[parent].log_probability + values[token], parent, token});
  }

  const Request& request_;
  const Options& options_;
  std::int32_t first_row_;
  std::vector<Hypothesis> live_;  // Hypothesis i is in row first_row_ + i.
  std::vector<Hypothesis> finished_;
  double prefix_log_probability_ = 0;
  runtime::Random random_;
};

}  // namespace

std::vector<std::vector<Hypothesis>> run(const Decoder& decoder, std::span<const Request> requests,
                                         const Options& options) {
  std::vector<Search> searches;
  for (const Request& request : requests) {
    searches.emplace_back(request, options, searches.size() * options.width());
  }
  std::vector<std::int32_t> parents(requests.size() * options.width());
  std::vector<Id> previous(parents.size(), text::kStart);
  for (std::int64_t position = 0; !std::ranges::all_of(searches, &Search::done); ++position) {
    for (std::int64_t request = 0; decoder.use_rows && request < std::ssize(searches); ++request) {
      if (!searches[request].done()) decoder.use_rows(request, searches[request].live());
    }
    decoder.step(position, parents, previous);
    for (std::int64_t request = 0; request < std::ssize(searches); ++request) {
      if (searches[request].done()) continue;
      searches[request].advance(decoder, parents, previous);
      if (searches[request].done()) decoder.retire(request, position);
    }
  }
  std::vector<std::vector<Hypothesis>> results;
  results.reserve(searches.size());
  for (Search& search : searches) results.push_back(search.take_results());
  return results;
}

}  // namespace heed::search
