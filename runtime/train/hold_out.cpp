// Samples groups in the order in which they first come, so that the keys' values play no part.
#include "runtime/train/hold_out.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/error.h"
#include "runtime/search/random.h"

namespace heed::runtime {
namespace {

constexpr std::int64_t kHeldOutOneIn = 20;
constexpr std::int64_t kMostHeldOut = 2000;

}  // namespace

std::vector<bool> hold_out(const std::vector<std::uint64_t>& keys,
                           std::optional<std::int64_t> wanted, std::uint64_t seed) {
  std::vector<std::uint64_t> groups = keys;
  std::ranges::sort(groups);
  groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
  const std::int64_t all = std::ssize(keys);
  const std::int64_t examples = wanted.value_or(std::min(all / kHeldOutOneIn, kMostHeldOut));
  std::int64_t left = std::ssize(groups);
  const std::int64_t round_up = wanted ? all - 1 : 0;
  std::int64_t to_choose = (std::min(examples, all) * left + round_up) / all;
  if (to_choose >= left) {
    throw UserError(
        fmt::format("--hold-out {} leaves none of the {} examples to train on", examples, all));
  }

  Random random("hold out", {seed});
  std::vector<std::optional<bool>> chosen(groups.size());
  std::vector<bool> held;
  held.reserve(keys.size());
  for (const std::uint64_t key : keys) {
    std::optional<bool>& choice = chosen[std::ranges::lower_bound(groups, key) - groups.begin()];
    if (!choice) {
      choice = to_choose > 0 && random.below(left--) < to_choose;
      if (*choice) --to_choose;
    }
    held.push_back(*choice);
  }
  return held;
}

}  // namespace heed::runtime
