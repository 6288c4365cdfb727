// Interleaves and transposes vectors in registers.
#pragma once

#include <utility>
#include <vector>

#include "backend/code.h"

namespace heed::backend {

// a0 b0 a1 b1 ..., from lane `first` of each.
inline Lanes zip(Code& code, Lanes a, Lanes b, int first, int count) {
  std::vector<int> picks(count);
  for (int i = 0; i < count; ++i) picks[i] = first + i / 2 + i % 2 * Code::count(a);
  return code.shuffle(a, b, picks);
}

// A square of vectors is transposed by zipping its parts together, once for each bit of its size.
inline std::vector<Lanes> transpose(Code& code, std::vector<Lanes> square) {
  const int size = static_cast<int>(square.size());
  for (int round = 1; round < size; round *= 2) {
    std::vector<Lanes> zipped;
    zipped.reserve(size);
    for (int i = 0; i < size; ++i)
      zipped.push_back(zip(code, square[i / 2], square[i / 2 + size / 2], i % 2 * size / 2, size));
    square = std::move(zipped);
  }
  return square;
}

}  // namespace heed::backend
