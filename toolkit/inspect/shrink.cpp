// Shrinks one axis at a time, the smallest first, to the first size at which the spec still checks.
#include "toolkit/inspect/shrink.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace heed::toolkit {
namespace {

constexpr std::int64_t kSmall = 4;    // An axis of at most this is left alone.
constexpr std::int64_t kNarrow = 16;  // One of at most this counts things, such as heads.
constexpr int kTries = 12;

bool same_inputs(const frontend::Interface& a, const frontend::Interface& b) {
  return std::ranges::equal(a.inputs, b.inputs, [&](const auto& x, const auto& y) {
    return x.shape == y.shape &&
           (x.vocabulary.empty() || a.axes.at(x.vocabulary) == b.axes.at(y.vocabulary));
  });
}

std::optional<frontend::Interface> interface_of(const driver::Spec& spec) try {
  return spec.check().interface();
} catch (const UserError&) {
  return {};
}

}  // namespace

driver::Spec shrink(driver::Spec spec, std::int64_t least, bool keep_inputs) {
  const frontend::Interface full = spec.check().interface();
  std::vector<std::pair<std::int64_t, std::string>> axes;
  axes.reserve(full.axes.size());
  for (const auto& [name, size] : full.axes) axes.emplace_back(size, name);
  std::ranges::sort(axes);

  driver::Axes sizes = full.axes;
  for (const auto& [size, name] : axes) {
    const bool set = std::ranges::any_of(
        spec.settings.overrides, [&name = name](const auto& each) { return each.first == name; });
    // An axis that is computed from others may have shrunk with them.
    if (set || size <= kSmall || sizes[name] != size) continue;
    const bool vocabulary =
        std::ranges::count(full.vocabularies, name, &frontend::Vocabulary::name) != 0;
    std::int64_t step = vocabulary ? 1 : std::gcd(size, 2);
    for (const auto& [other_size, other] : axes) {
      if (!vocabulary && other_size < size && size % other_size == 0)
        step = std::lcm(step, sizes[other]);
    }
    std::int64_t tried = ir::round_up(size <= kNarrow && !vocabulary ? 2 : least, step);
    for (int tries = 0; tried < size && tries < kTries; tried += step) {
      if (std::ranges::count(sizes, tried, &driver::Axes::value_type::second) != 0) continue;
      ++tries;
      driver::Spec smaller = spec;
      smaller.settings.overrides.emplace_back(name, std::to_string(tried));
      const std::optional<frontend::Interface> interface = interface_of(smaller);
      if (!interface || (keep_inputs && !same_inputs(full, *interface))) continue;
      spec = std::move(smaller);
      sizes = interface->axes;
      break;
    }
  }
  return spec;
}

}  // namespace heed::toolkit
