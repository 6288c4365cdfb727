// What a card's floats do that the host's do not, and the bf16 format.
#pragma once

#include <bit>

#include "tests/standin/ptx/lanewise.h"

namespace heed::standin {

// The bit of `mode` that .ftz sets.
inline constexpr U32 kFlush = 1;

inline float flush(Mode mode, float x) {
  const U32 bits = std::bit_cast<U32>(x);
  const U32 dropped = -(mode.bits & kFlush) >> 1 & truth((bits & 0x7f800000) == 0);
  return std::bit_cast<float>(bits & ~dropped);
}
inline double flush(Mode /*mode*/, double x) { return x; }

// A card's NaN is 0x7fffffff, which matters to code that rounds by adding to the bits.
inline float finished(Mode mode, float x) {
  const U32 bits = std::bit_cast<U32>(flush(mode, x));
  const U32 nan = truth(static_cast<S32>(bits & 0x7fffffff) > 0x7f800000);
  return std::bit_cast<float>((bits & ~nan) | nan >> 1);
}
inline double finished(Mode /*mode*/, double x) { return x; }

inline float from_bf16(U32 bits) { return std::bit_cast<float>(bits << 16); }

inline U32 to_bf16(float x) {
  const U32 bits = std::bit_cast<U32>(x);
  return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace heed::standin
