// What the passes may know of the device that will run a program. A back end fills it in.
#pragma once

#include <cstdint>

#include "ir/type.h"

namespace heed::ir {

// How a processor multiplies matrices of one element type.
struct ProductTile {
  std::int64_t panel = 1;  // A packed operand is cut into panels of this many columns.
  // The largest block of the result that one task can sum in its scratch memory.
  std::int64_t block_rows = 1;
  std::int64_t block_columns = 1;
  // A block has no idle lanes if its rows are a multiple of these: the first where it applies a
  // weight, and the second where it is a weight's gradient.
  std::int64_t row_multiple = 1;
  std::int64_t gradient_row_multiple = 1;
  std::int64_t gradient_blocks = 1;  // How many blocks of rows a weight's gradient should have.
  // The fewest rows that keep the multipliers busy, when the weight is in the cache, and when it
  // has to come from memory.
  std::int64_t rows_from_cache = 1;
  std::int64_t rows_from_memory = 1;
};

struct TargetInfo {
  bool gpu = false;
  int lanes = 4;  // Floats in a vector register.
  bool native_bf16 = false;
  // The L2 cache of one core. Every processor is taken to have as little as Zen 3 has.
  std::int64_t cache_bytes = 512 << 10;
  ProductTile f32_tile;
  ProductTile narrow_tile;  // For bf16 and for bytes.

  const ProductTile& tile(Element element) const {
    return element == Element::F32 ? f32_tile : narrow_tile;
  }
};

}  // namespace heed::ir
