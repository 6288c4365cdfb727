// The register tile that all matrix products share, and the layout that it works on.
//
// Operands are made of 32-bit words: one f32, or two bf16 or four bytes that are neighbours along
// the summed axis. The right operand is packed as [panel][word][column of the panel].
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/code.h"

namespace heed::backend {

struct Tiling {
  explicit Tiling(const Target& target)
      : vectors(target.registers >= 32 ? 4 : 2),
        columns(std::int64_t{vectors} * target.lanes),
        depth(std::min<std::int64_t>(256, 8192 / columns)) {}

  // 6 rows by 4 vectors of sums, with the operands, fill 32 registers; 6 by 2 fill 16.
  static constexpr int kRows = 6;
  int vectors;
  std::int64_t columns;  // Of a panel.
  std::int64_t depth;    // The words of a panel that are used at a time, and stay in the L1 cache.

  // A task sums into a block of scratch memory. Odd numbers of cache lines keep rows in different
  // sets.
  static constexpr std::int64_t kBlockRows = 192;
  static constexpr std::int64_t kBlockColumns = 256;
  static constexpr std::int64_t kSumStride = (kBlockColumns + 16) * 4;
  static constexpr std::int64_t kLeftStride = (kBlockRows + 16) * 4;
  static constexpr std::int64_t kLeftOffset = kBlockRows * kSumStride;
  static constexpr std::int64_t kRowListOffset = kLeftOffset + 256 * kLeftStride;
  static constexpr std::int64_t kWorkBytes = kRowListOffset + kBlockRows * 8;
};

inline std::int64_t per_word(ir::Element element) { return 4 / ir::byte_size(element); }

// sums[row][column] (+)= the sum over `words` of left[row][word] * right[word][column]. Strides are
// in bytes.
struct Block {
  Int row_list, first_word, word_stride;  // The left operand: each row's address, and offsets.
  Int right, panel_stride, next;  // `next` is the piece of a panel that will be wanted after these.
  Int sums;
  Int rows, panels, words;
  Int fresh;  // Not 0 if `sums` starts from zero.
};

void call_block(Code& code, ir::Element element, const Block& block);

// Adds the function that call_block calls to the module.
void define_block(llvm::Module& module, const Target& target, ir::Element element);

}  // namespace heed::backend
