// The counter-based generator behind op::Random. A draw depends on the run's key, the site, the
// row's coordinates and the feature's position, so it can be recomputed anywhere, in any order.
#pragma once

#include <cstdint>

namespace heed::ir::random {

// Written over any type with the arithmetic of unsigned integers, so that the interpreter and the
// code generator share them.

// Folds the site, or a coordinate, into a 64-bit state.
template <class Word>
Word absorb(Word state, Word word) {
  Word x = (state ^ word) * 0x9E3779B97F4A7C15ULL + 0xD1B54A32D192ED03ULL;
  x = (x ^ (x >> 32U)) * 0xD6E8FEB86659FD93ULL;
  return x ^ (x >> 29U);
}

// 24 random bits, from the two 32-bit halves of a row's state and a feature's position.
template <class Word>
Word draw(Word low, Word high, Word feature) {
  Word x = feature * 0x9E3779B1U + low;
  x = (x ^ (x >> 16U) ^ high) * 0x85EBCA6BU;
  x = (x ^ (x >> 13U)) * 0xC2B2AE35U;
  return x >> 8U;
}

inline constexpr double kUnit = 1.0 / (1 << 24);

}  // namespace heed::ir::random
