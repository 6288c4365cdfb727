// The register tile that all matrix products share, and the layout that it works on.
//
// Operands are made of 32-bit words: one f32, or two bf16 or four bytes that are neighbours along
// the summed axis. The right operand is packed as [panel][word][column of the panel].
#pragma once

#include <cstdint>

#include "backend/code.h"

namespace heed::backend {

struct Tiling {
  Tiling(const Target& target, ir::Element element);

  // 6 rows by 4 vectors of sums, with the operands, fill 32 registers; 6 by 2 fill 16.
  static constexpr int kRows = 6;
  static constexpr int kAmxSide = 16;  // The rows, and the words, of one of AMX's registers.
  bool amx;
  int vectors;
  std::int64_t columns;  // Of a panel.
  // How many words of the summed axis are multiplied at a time: few enough that one operand's stay
  // in the L1 cache.
  std::int64_t depth;
  static constexpr std::int64_t kMaxDepth = 256;

  // A task sums into a block at the start of scratch memory. Each row of it takes an odd number of
  // cache lines, so that rows fall in different cache sets.
  static constexpr std::int64_t kBlockRows = 192;
  static constexpr std::int64_t kBlockColumns = 256;
  // AMX must first transpose the left operand of a weight's gradient, and a wider block repeats
  // that less often. Those kernels take 7% less time than with 256 columns, at Hidden 512 on
  // Sapphire Rapids.
  static constexpr std::int64_t kAmxBlockColumns = 512;
  std::int64_t block_columns;
  std::int64_t sum_stride;

  // After the block, scratch memory holds a packed left operand, the addresses of the left rows,
  // and AMX's copies of its operands.
  static constexpr std::int64_t kLeftStride = (kBlockRows + 16) * 4;
  static constexpr std::int64_t kStagingBytes = 72 << 10;
  std::int64_t left_offset;
  std::int64_t row_list_offset;
  std::int64_t staging_offset;
};

// Sets the target's ir::ProductTile for each element, from its instructions.
void describe_tiles(Target& target);

// Where, in a packed operand of so many words, one word of one column lies. In bytes.
inline Int packed_offset(std::int64_t panel, IntOrConstant words, Int word, Int column) {
  return ((column / panel * words + word) * panel + column % panel) * 4;
}

// The scratch memory that a product of any element may use.
std::int64_t work_bytes(const Target& target);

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
