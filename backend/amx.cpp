// Multiplies a block with AMX. A tile register is 16 rows of 16 words. A strip of 32 left rows
// stays in the L1 cache while the panels stream past it, into 2 by 2 tiles of sums.
//
// Tiles are always loaded whole. Rows and columns past the end may hold anything, since they affect
// only sums that are never read; words past the end are zero in both operands. So a row's result is
// bit for bit the same alone as in a batch.
#include "backend/amx.h"

#include <array>
#include <span>
#include <vector>

#include "backend/transpose.h"

namespace heed::backend {
namespace {

using ir::Element;

constexpr int kSide = Tiling::kAmxSide;
constexpr std::int64_t kLine = 64;  // Also one row of a tile.
constexpr std::int64_t kTileBytes = kSide * kLine;
constexpr std::int64_t kWordBytes = 2 * kLine;  // Of a panel.

// The first of each operand's registers.
constexpr int kSums = 0, kLeft = 4, kRight = 6;

// The staging area: the configuration, a strip, and the last words of the strip and of each panel.
constexpr std::int64_t kStripStride = Tiling::kMaxDepth * 4 + kLine;
constexpr std::int64_t kStrip = kLine;
constexpr std::int64_t kLeftEnds = kStrip + 2 * kStripStride * kSide;
constexpr std::int64_t kRightEnds = kLeftEnds + 2 * kTileBytes;
static_assert(kRightEnds + Tiling::kAmxBlockColumns * kLine <= Tiling::kStagingBytes);

// Rows that are evenly spaced, as a tile's must be.
struct Matrix {
  Int address, stride;

  Matrix operator+(IntOrConstant bytes) const { return {address + bytes, stride}; }
};

class AmxBlock {
 public:
  AmxBlock(Code& code, Element element, const Block& block)
      : code_(code),
        element_(element),
        tiling_(code.target(), element),
        b_(block),
        staging_(block.sums + tiling_.staging_offset),
        rest_(block.words % kSide),
        whole_(block.words - rest_) {}

  void emit() {
    configure();
    code_.when(equal(rest_, 0) ^ 1, [&] { stage_right_ends(); });
    code_.repeat(code_.integer(0), b_.rows, std::int64_t{2} * kSide, [&](Int row) {
      const Int single = b_.rows - row < kSide + 1;
      code_.when(single, [&] { multiply_strip(row, 1); });
      code_.when(single ^ 1, [&] { multiply_strip(row, 2); });
    });
    code_.call("llvm.x86.tilerelease", {});
  }

 private:
  // Runs for every block, since a thread that is shared with another library may have had its tiles
  // reconfigured meanwhile.
  void configure() {
    // The palette; then each register's bytes in a row, and its rows.
    constexpr std::array<std::int64_t, 8> kConfiguration{
        1, 0, kLine * 0x0001000100010001, kLine * 0x0001000100010001,
        0, 0, kSide * 0x0101010101010101, 0};
    for (std::size_t i = 0; i < kConfiguration.size(); ++i)
      code_.store_integer(staging_ + 8 * i, code_.integer(kConfiguration[i]));
    code_.call("llvm.x86.ldtilecfg", {staging_});
  }

  Int tile(int number) { return code_.resize(code_.integer(number), 8); }
  void move(const char* intrinsic, int number, const Matrix& memory) {
    code_.call(intrinsic, {tile(number), memory.address, memory.stride});
  }
  Lanes read(Int address, int words = kSide) {
    return code_.load(address, Element::F32, words, kUntagged);
  }
  Lanes zeros() { return code_.spread(code_.constant(0), kSide); }

  // Copies each panel's last, partial tile and pads it with zeros. Loading it in place would read
  // the next panel, or unmapped memory.
  void stage_right_ends() {
    code_.repeat(code_.integer(0), b_.panels, 1, [&](Int panel) {
      const Int from = b_.right + panel * b_.panel_stride + whole_ * kWordBytes;
      const Int to = right_end(panel).address;
      code_.repeat(code_.integer(0), rest_ * kWordBytes, kLine,
                   [&](Int at) { code_.store(to + at, read(from + at), kUntagged); });
      code_.repeat(rest_ * kWordBytes, code_.integer(kSide * kWordBytes), kLine,
                   [&](Int at) { code_.store(to + at, zeros(), kUntagged); });
    });
  }
  Matrix right_end(Int panel) {
    return {staging_ + kRightEnds + panel * (kSide * kWordBytes), code_.integer(kWordBytes)};
  }
  Matrix left_end(int half) {
    return {staging_ + (kLeftEnds + half * kTileBytes), code_.integer(kLine)};
  }

  // Returns the 16 left rows from `first`: in place if they are evenly spaced, and otherwise as a
  // copy. Their last words, which do not fill a tile, are copied to `left_end`.
  Matrix stage_left(Int first, int half) {
    const Int count = min(b_.rows - first, kSide);
    const auto entry = [&](Int row) { return b_.row_list + (first + min(row, count - 1)) * 8; };
    const auto source = [&](Int row) { return code_.load_address(entry(row)) + b_.first_word; };
    const auto number = [&](int row) { return code_.load_integer(entry(code_.integer(row)), 64); };
    // Rows past the end repeat the last one, so a partial tile is evenly spaced only if it has a
    // single row (with stride 0).
    const Int stride = number(1) - number(0);
    const Int by_rows = equal(b_.word_stride, 4);
    Int in_place = by_rows;
    for (int row = 2; row < kSide; ++row)
      in_place = in_place & equal(number(row) - number(row - 1), stride);

    const Int start = source(code_.integer(0));
    const Int copy = staging_ + (kStrip + kStripStride * half * kSide);
    code_.when(by_rows ^ 1, [&] { turn(start, copy); });
    code_.when(by_rows ^ in_place, [&] {
      code_.repeat(code_.integer(0), count, 1, [&](Int row) {
        const Int from = source(row), to = copy + row * kStripStride;
        code_.loop(code_.integer(0), whole_ * 4, kLine,
                   [&](Int at) { code_.store(to + at, read(from + at), kUntagged); });
      });
    });
    code_.when(equal(rest_, 0) ^ 1, [&] {
      code_.repeat(code_.integer(0), count, 1, [&](Int row) {
        const Int from = code_.select(by_rows, source(row), copy + row * kStripStride) + whole_ * 4;
        const Int to = left_end(half).address + row * kLine;
        code_.store(to, zeros(), kUntagged);
        code_.repeat(code_.integer(0), rest_ * 4, 4,
                     [&](Int at) { code_.store(to + at, read(from + at, 1), kUntagged); });
      });
    });
    return {code_.select(in_place, start, copy),
            code_.select(in_place, stride, code_.integer(kStripStride))};
  }

  // Transposes the left operand of a weight's gradient, which is laid out as [word][row] in scratch
  // memory with room for whole tiles.
  void turn(Int from, Int to) {
    code_.repeat(code_.integer(0), b_.words, kSide, [&](Int word) {
      std::vector<Lanes> square(kSide);
      for (int i = 0; i < kSide; ++i) square[i] = read(from + (word + i) * b_.word_stride);
      square = transpose(code_, square);
      for (int i = 0; i < kSide; ++i)
        code_.store(to + word * 4 + i * kStripStride, square[i], kUntagged);
    });
  }

  // Multiplies by 16 words of one panel. Each load comes as late as it can: tile registers are not
  // renamed, so a load waits for the register's previous use.
  void multiply_tiles(std::span<const Matrix> left, const Matrix& right) {
    for (int i = 0; i < 2 * left.size(); ++i) {
      const int half = i / 2, side = i % 2;
      if (side == 0) move("llvm.x86.tileloadd64", kLeft + half, left[half]);
      // With the hint that keeps a stream from pushing the strip out of the L1 cache.
      if (half == 0) move("llvm.x86.tileloaddt164", kRight + side, right + side * kLine);
      code_.call(element_ == Element::BF16 ? "llvm.x86.tdpbf16ps" : "llvm.x86.tdpbusd",
                 {tile(kSums + i), tile(kLeft + half), tile(kRight + side)});
    }
  }

  void multiply_strip(Int row, int halves) {
    std::vector<Matrix> left, ends;
    for (int half = 0; half < halves; ++half) {
      left.push_back(stage_left(row + half * kSide, half));
      ends.push_back(left_end(half));
    }
    // Each strip prefetches a share of the next block's panels. Tile loads alone stream 6 MB of
    // weights at half the speed on Sapphire Rapids.
    const Int share =
        ceil_div(code_.integer(kSide * kWordBytes / kLine), ceil_div(b_.rows, 2 * kSide)) * kLine;
    const Int ahead = b_.next + row / (2 * kSide) * share;
    code_.repeat(code_.integer(0), b_.panels, 1, [&](Int panel) {
      const auto move_sums = [&](const char* intrinsic) {
        for (int i = 0; i < 2 * halves; ++i) {
          move(intrinsic, kSums + i,
               {b_.sums + (row + i / 2 * kSide) * tiling_.sum_stride + panel * kWordBytes +
                    i % 2 * kLine,
                code_.integer(tiling_.sum_stride)});
        }
      };
      for (int i = 0; i < 2 * halves; ++i) code_.call("llvm.x86.tilezero", {tile(kSums + i)});
      code_.when(equal(b_.fresh, 0), [&] { move_sums("llvm.x86.tileloadd64"); });
      code_.loop(code_.integer(0), whole_, kSide, [&](Int word) {
        const Int offset = panel * b_.panel_stride + word * kWordBytes;
        std::vector<Matrix> words = left;
        for (Matrix& half : words) half = half + word * 4;
        multiply_tiles(words, {b_.right + offset, code_.integer(kWordBytes)});
        code_.repeat(code_.integer(0), share, kLine,
                     [&](Int at) { code_.prefetch(ahead + offset + at); });
      });
      code_.when(equal(rest_, 0) ^ 1, [&] { multiply_tiles(ends, right_end(panel)); });
      move_sums("llvm.x86.tilestored64");
    });
  }

  Code& code_;
  Element element_;
  const Tiling tiling_;
  const Block& b_;
  Int staging_;
  Int rest_;   // The words that do not fill a tile,
  Int whole_;  // and those before them.
};

}  // namespace

void emit_amx_block(Code& code, Element element, const Block& block) {
  AmxBlock(code, element, block).emit();
}

}  // namespace heed::backend
