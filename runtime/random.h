// Seeded random numbers for the host, the same with every standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <numbers>
#include <string_view>
#include <utility>

namespace heed::runtime {

// SplitMix64. Each use has a stream of its own, named by its purpose and by counters, so that no
// generator's state needs saving.
class Random {
 public:
  Random(std::string_view purpose, std::initializer_list<std::uint64_t> keys) {
    for (const unsigned char letter : purpose) state_ = bits() ^ letter;
    for (const std::uint64_t key : keys) state_ = bits() ^ key;
  }

  std::uint64_t bits() {
    std::uint64_t x = state_ += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }
  // In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(bits() % bound); }
  double normal() {
    const auto radius = std::sqrt(-2 * std::log(static_cast<float>(1 - uniform())));
    return radius * std::cos(static_cast<float>(2 * std::numbers::pi * uniform()));
  }

  template <class List>
  void shuffle(List& list) {
    for (std::int64_t i = std::ssize(list); i > 1; --i) std::swap(list[i - 1], list[below(i)]);
  }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace heed::runtime
