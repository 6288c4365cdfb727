#include "backend/tile.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "backend/amx.h"

namespace heed::backend {
namespace {

using ir::Element;

constexpr std::int64_t kLine = 64;

std::string name_of(Element element, int rows) {
  const char* type = element == Element::F32 ? "f32" : element == Element::BF16 ? "bf16" : "i8";
  return rows == 0 ? fmt::format("block.{}", type) : fmt::format("tile{}.{}", rows, type);
}

void define_tile(llvm::Module& module, const Target& target, Element element, int rows) {
  const Tiling tiling(target, element);
  Code code(module, target, name_of(element, rows), "piippiip");
  const Int row_list = code.parameter(0), first_word = code.parameter(1),
            word_stride = code.parameter(2);
  const Int right = code.parameter(3), sums = code.parameter(4), words = code.parameter(5);
  const Int fresh = code.parameter(6), ahead = code.parameter(7);
  const std::int64_t vector_bytes = std::int64_t{4} * target.lanes;

  std::vector<Int> left(rows);
  for (int row = 0; row < rows; ++row)
    left[row] = code.load_address(row_list + 8 * row) + first_word;
  std::vector<Variable> tile;
  std::vector<Int> places;
  for (int i = 0; i < rows * tiling.vectors; ++i) {
    tile.push_back(code.variable(code.spread(code.constant(0), target.lanes)));
    places.push_back(sums +
                     (i / tiling.vectors * tiling.sum_stride + i % tiling.vectors * vector_bytes));
  }
  code.when(equal(fresh, 0), [&] {
    for (std::size_t i = 0; i < tile.size(); ++i)
      tile[i].set(code.load(places[i], Element::F32, target.lanes, kUntagged));
  });
  code.repeat(code.integer(0), words, 1, [&](Int word) {
    code.prefetch(ahead + word * kLine);
    std::vector<Lanes> columns(tiling.vectors);
    for (int v = 0; v < tiling.vectors; ++v) {
      columns[v] = code.load(right + word * (4 * tiling.columns) + v * vector_bytes, Element::F32,
                             target.lanes, kUntagged);
    }
    for (int row = 0; row < rows; ++row) {
      const Lanes x = code.spread(
          code.load(left[row] + word * word_stride, Element::F32, 1, kUntagged), target.lanes);
      for (int v = 0; v < tiling.vectors; ++v) {
        const Variable& sum = tile[row * tiling.vectors + v];
        sum.set(code.multiply_add(sum.get(), x, columns[v], element));
      }
    }
  });
  for (std::size_t i = 0; i < tile.size(); ++i) code.store(places[i], tile[i].get(), kUntagged);
}

}  // namespace

Tiling::Tiling(const Target& target, Element element)
    : amx(target.amx && element != Element::F32),
      vectors(target.registers >= 32 && !amx ? 4 : 2),
      columns(std::int64_t{vectors} * target.lanes),
      depth(std::min(kMaxDepth, 8192 / columns)),
      block_columns(amx ? kAmxBlockColumns : kBlockColumns),
      sum_stride((block_columns + 16) * 4),
      left_offset(kBlockRows * sum_stride),
      row_list_offset(left_offset + kMaxDepth * kLeftStride),
      staging_offset(row_list_offset + kBlockRows * 8) {}

void describe_tiles(Target& target) {
  const auto describe = [&](Element element) -> ir::ProductTile {
    const Tiling tiling(target, element);
    constexpr std::int64_t kSide = Tiling::kAmxSide;
    // AMX is limited by memory even at 64 rows. Cutting a gradient into 16 blocks costs no more
    // than into 4, on one core of Sapphire Rapids.
    return {.panel = tiling.columns,
            .block_rows = Tiling::kBlockRows,
            .block_columns = tiling.block_columns,
            .row_multiple = tiling.amx ? kSide : 2,
            .gradient_row_multiple = tiling.amx ? 2 * kSide : std::lcm(Tiling::kRows, target.lanes),
            .gradient_blocks = tiling.amx ? 16 : 12,
            .rows_from_cache = tiling.amx ? kSide : 8,
            .rows_from_memory = tiling.amx ? 3 * kSide : 28};
  };
  target.f32_tile = describe(Element::F32);
  target.narrow_tile = describe(Element::BF16);
}

std::int64_t work_bytes(const Target& target) {
  const Tiling widest(target, Element::BF16);
  return widest.staging_offset + (widest.amx ? Tiling::kStagingBytes : 0);
}

void call_block(Code& code, Element element, const Block& b) {
  code.call(name_of(element, 0), {b.row_list, b.first_word, b.word_stride, b.right, b.panel_stride,
                                  b.next, b.sums, b.rows, b.panels, b.words, b.fresh});
}

void define_block(llvm::Module& module, const Target& target, Element element) {
  const Tiling tiling(target, element);
  for (int rows = 1; rows <= Tiling::kRows && !tiling.amx; ++rows)
    define_tile(module, target, element, rows);

  Code code(module, target, name_of(element, 0), "piipippiiii");
  const auto p = [&](int position) { return code.parameter(position); };
  const Block b{p(0), p(1), p(2), p(3), p(4), p(5), p(6), p(7), p(8), p(9), p(10)};
  if (tiling.amx) return emit_amx_block(code, element, b);
  const std::int64_t word_bytes = 4 * tiling.columns;
  const Int tiles = ceil_div(b.rows, Tiling::kRows);
  const Int fewest = b.rows / tiles;
  const Int longer = b.rows % tiles;
  code.repeat(code.integer(0), b.panels, 1, [&](Int panel) {
    const Int right = b.right + panel * b.panel_stride;
    // While one piece of a panel is in use, the tiles share the job of fetching the next.
    const Int next = code.select(panel + 1 < b.panels, right + b.panel_stride, b.next);
    // The rows are divided evenly among the tiles, since a tile of one or two rows has too few
    // independent sums to hide the latency of a multiply-add.
    code.repeat(code.integer(0), tiles, 1, [&](Int tile) {
      const Int ahead = next + tile % ir::ceil_div(word_bytes, kLine) * b.words * kLine;
      const Int row = tile * fewest + min(tile, longer);
      const Int count = fewest + code.resize(tile < longer, 64);
      for (int rows = Tiling::kRows; rows >= 1; --rows) {
        code.when(equal(count, rows), [&] {
          code.call(
              name_of(element, rows),
              {b.row_list + row * 8, b.first_word, b.word_stride, right,
               b.sums + row * tiling.sum_stride + panel * word_bytes, b.words, b.fresh, ahead});
        });
      }
    });
  });
}

}  // namespace heed::backend
