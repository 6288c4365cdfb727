// A sum does not mind the order of its terms, so long as both operands agree on it. Each thread
// therefore loads eight neighbours of a chunk of 32, straight from where the left operand lies, and
// uses them as its fragments of two `mma`s; the weights are laid out to match.
#include "backend/cuda/resident_product.h"

#include <algorithm>

#include "backend/cuda/generators.h"
#include "backend/cuda/instructions.h"

namespace heed::backend::cuda {
namespace {

using namespace ir;

constexpr std::int64_t kRows = 16;
constexpr std::int64_t kTileColumns = 8;
constexpr std::int64_t kChunk = 32;
constexpr std::int64_t kChunkBytes = kTileColumns * kChunk * 2;
constexpr std::int64_t kWarps = kScanThreads / kWarp;
// A warp's sums and the loads that it has in flight must fit its registers.
constexpr std::int64_t kMostTiles = 4;
constexpr std::int64_t kChunksInFlight = 4;

}  // namespace

ResidentProduct::ResidentProduct(const Plan& plan, int kernel, std::int64_t first_block,
                                 std::int64_t blocks)
    : kernel_(kernel),
      value_(plan.kernels[kernel].sweeps[0].items[0].value),
      first_block_(first_block),
      columns_(plan.graph[value_].type.shape[0]),
      chunks_(ir::ceil_div(plan.graph[plan.graph[value_].operands[0]].type.shape[0], kChunk)) {
  const std::int64_t tiles = ir::ceil_div(ir::ceil_div(columns_, kTileColumns), blocks);
  passes_ = ir::ceil_div(tiles, 4 * kMostTiles);
  warps_across_ = ir::ceil_div(tiles, passes_ * kMostTiles);
  tiles_ = ir::ceil_div(tiles, passes_ * warps_across_);
  warps_deep_ = std::min(kWarps / warps_across_, chunks_);
  warps_deep_ = ir::ceil_div(chunks_, ir::ceil_div(chunks_, warps_deep_));
}

std::int64_t ResidentProduct::weight_bytes() const {
  return passes_ * warps_across_ * tiles_ * chunks_ * kChunkBytes;
}

// An odd number of tiles puts the rows that a warp writes together in different banks.
std::int64_t ResidentProduct::sum_row_bytes() const {
  return (warps_across_ * tiles_ | 1) * kTileColumns * 4;
}

std::int64_t ResidentProduct::work_bytes() const { return warps_deep_ * kRows * sum_row_bytes(); }

void ResidentProduct::on_own_blocks(ThreadEmitter& e, const std::function<void(Int)>& body) const {
  const std::int64_t each = passes_ * warps_across_ * tiles_ * kTileColumns;
  const Int block = e.scan()->rank - first_block_;
  e.code().when(within(block, ir::ceil_div(columns_, each)), [&] { body(block * each); });
}

void ResidentProduct::load_weights(ThreadEmitter& e, Int weights) const {
  ThreadCode& code = e.threads();
  const Node& pack = e.graph()[e.graph()[value_].operands[1]];
  const int axis = pack.as<op::Pack>()->axis;
  const Domain parts(e, {}, {}, {weight_bytes() / kChunkBytes / chunks_, chunks_, kWarp});
  on_own_blocks(e, [&](Int first_column) {
    parts.share(code.thread(), kScanThreads, 4, [&](const Item& part) {
      const Int tile = part.access.features[0].base;
      const Int chunk = part.access.features[1].base;
      const Int lane = part.access.features[2].base;
      const Int column = first_column + tile * kTileColumns + lane / 4;
      Access access{{}, {{column}, {column}}};
      access.features[axis] = {chunk * kChunk + lane % 4 * 8};
      Lanes words;
      code.guarded(column < columns_,
                   [&] { words = read_words(e, pack.operands[0], access, axis, 8); });
      code.store(weights + (tile * chunks_ + chunk) * kChunkBytes + lane * 16, words, kUntagged);
    });
  });
}

void ResidentProduct::sum(ThreadEmitter& e, const Domain& points, Int first_row, Int weights,
                          Int work) const {
  ThreadCode& code = e.threads();
  const Value left = e.graph()[value_].operands[0];
  const Int thread = code.thread();
  const Int lane = thread % kWarp;
  const auto [deep, across] = code.divide(thread / kWarp, warps_across_);
  const std::int64_t each = ir::ceil_div(chunks_, warps_deep_);
  const std::int64_t at_once = ir::ceil_div(each, ir::ceil_div(each, kChunksInFlight));
  const std::array rows{points.item(first_row + lane / 4), points.item(first_row + lane / 4 + 8)};
  const Int own_weights = weights + across * (tiles_ * chunks_ * kChunkBytes) + lane * 16;
  const auto words_of = [&](Lanes vector) {
    return Fragment{code.lane(vector, 0), code.lane(vector, 1), code.lane(vector, 2),
                    code.lane(vector, 3)};
  };
  code.when(deep < warps_deep_, [&, deep = deep, across = across] {
    std::vector<std::array<Variable, 4>> sums(tiles_);
    std::ranges::generate(sums, [&] { return zero_sums(code); });
    code.repeat(code.integer(0), code.integer(each), at_once, [&](Int first) {
      const auto chunk = [&](std::int64_t i) { return (first + i) * warps_deep_ + deep; };
      std::vector<Fragment> halves;
      for (std::int64_t i = 0; i < 2 * at_once; ++i) {
        const Item& row = rows[i % 2];
        const Access access{row.access.point, {{chunk(i / 2) * kChunk + lane % 4 * 8}}};
        code.guarded(row.real,
                     [&] { halves.push_back(words_of(read_words(e, left, access, 0, 8))); });
      }
      for (std::int64_t i = 0; i < at_once * tiles_; ++i) {
        const Fragment& upper = halves[i / tiles_ * 2];
        const Fragment& lower = halves[i / tiles_ * 2 + 1];
        // Past the last chunk the left operand is zero, and so must the weights be, lest they be
        // infinite.
        const Int wanted = chunk(i / tiles_);
        const Int exists = chunks_ % (warps_deep_ * at_once) == 0 ? code.truth(true) : wanted < chunks_;
        const Int offset =
            (code.select(exists, wanted, wanted.like(0)) + i % tiles_ * chunks_) * kChunkBytes;
        const Fragment right = words_of(code.select(
            exists, code.load(own_weights + offset, Element::F32, 4, kUntagged), code.constant(0)));
        for (const std::size_t w : {0, 2}) {
          multiply_add(code, sums[i % tiles_], {upper[w], lower[w], upper[w + 1], lower[w + 1]},
                       right[w], right[w + 1]);
        }
      }
    });
    for (std::int64_t tile = 0; tile < tiles_; ++tile) {
      store_sums(code, sums[tile],
                 work + deep * (kRows * sum_row_bytes()) +
                     (across * tiles_ + tile) * (kTileColumns * 4),
                 lane, sum_row_bytes());
    }
  });
}

void ResidentProduct::finish(ThreadEmitter& e, const Domain& points, Int first_row,
                             Int first_column, Int work) const {
  ThreadCode& code = e.threads();
  const std::int64_t columns = warps_across_ * tiles_ * kTileColumns;
  const int width = vector_width(columns_, 2 * ir::ceil_div(kRows * columns, kScanThreads) - 1);
  Domain(e, {}, {}, {kRows, columns}, 1, width)
      .share(code.thread(), kScanThreads, 1, [&](const Item& place) {
        const Int row = place.access.features[0].base;
        const Int column = place.access.features[1].base;
        const Item point = points.item(first_row + row);
        const Access access{point.access.point, {{first_column + column}}, 0, width};
        code.when(point.real & (first_column + column < columns_), [&] {
          e.put(value_, access,
                sum_parts(code, work + row * sum_row_bytes() + column * 4, width, warps_deep_,
                          kRows * sum_row_bytes()));
          e.run(e.kernel().sweeps[0], access);
        });
      });
}

void ResidentProduct::multiply(ThreadEmitter& e, Int weights, Int work) const {
  ThreadCode& code = e.threads();
  const Domain points(e, e.origin(), e.kernel().region.rows);
  const std::int64_t tiles = warps_across_ * tiles_;
  on_own_blocks(e, [&](Int first_column) {
    code.repeat(code.integer(0), points.size(), kRows, [&](Int first_row) {
      code.repeat(code.integer(0), code.integer(passes_), 1, [&](Int pass) {
        code.when(code.integer(0) < first_row + pass, [&] { block_barrier(code); });
        sum(e, points, first_row, weights + pass * (tiles * chunks_ * kChunkBytes), work);
        block_barrier(code);
        finish(e, points, first_row, first_column + pass * (tiles * kTileColumns), work);
      });
    });
  });
}

}  // namespace heed::backend::cuda
