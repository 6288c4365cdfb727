// Samples groups in the order in which they first come, so that the keys' values play no part.
#include "toolkit/train/hold_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/error.h"
#include "runtime/random.h"

namespace heed::toolkit {
namespace {

constexpr std::int64_t kHeldOutOneIn = 20;
constexpr std::int64_t kMostHeldOut = 2000;

}  // namespace

std::vector<bool> hold_out(const std::vector<std::uint64_t>& keys,
                           std::optional<std::int64_t> wanted, std::uint64_t seed) {
  std::vector<std::uint64_t> sorted = keys;
  std::ranges::sort(sorted);
  const std::int64_t all = std::ssize(keys);
  const std::int64_t examples = wanted.value_or(std::min(all / kHeldOutOneIn, kMostHeldOut));
  if (examples >= all) {
    throw UserError(
        fmt::format("--hold-out {} leaves none of the {} examples to train on", examples, all));
  }

  // A group that is larger than the whole hold-out always stays in training.
  std::int64_t groups = 0;
  std::int64_t members = 0;
  for (auto next = sorted.begin(); next != sorted.end();) {
    const auto first = std::exchange(next, std::upper_bound(next, sorted.end(), *next));
    groups += next - first <= examples ? 1 : 0;
    members += next - first <= examples ? next - first : 0;
  }
  std::int64_t to_choose = members == 0 ? 0 : (examples * groups + members - 1) / members;
  std::int64_t room = examples;

  runtime::Random random("hold out", {seed});
  std::vector<std::optional<bool>> chosen(keys.size());  // At each group's start in `sorted`.
  std::vector<bool> held;
  held.reserve(keys.size());
  for (const std::uint64_t key : keys) {
    const auto group = std::ranges::equal_range(sorted, key);
    std::optional<bool>& choice = chosen[group.begin() - sorted.begin()];
    if (!choice) {
      choice = std::ssize(group) <= examples && to_choose > 0 &&
               random.below(groups--) < to_choose && std::ssize(group) <= room;
      to_choose -= *choice ? 1 : 0;
      room -= *choice ? std::ssize(group) : 0;
    }
    held.push_back(*choice);
  }
  return held;
}

}  // namespace heed::toolkit
