// The terms of a dot product may be taken in any order, so long as both operands use the same one.
// Each thread therefore loads eight consecutive elements of a chunk of 32 straight from the left
// operand's buffer, and uses them as its fragments of two `mma`s; the weights are laid out to
// match.
#include "backend/cuda/resident_product.h"

#include <algorithm>
#include <set>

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

// The values that the epilogue loads at the same coordinates as the element that it computes.
std::set<Value> epilogue_operands(const ThreadEmitter& e) {
  std::set<Value> loaded;
  std::vector<Value> pending;
  for (const LoopNest::Item& item : e.kernel().nests[0].items) pending.push_back(item.value);
  for (std::set<Value> seen; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    const Node& node = e.graph()[value];
    if (node.type.shape.empty() || !seen.insert(value).second) continue;
    if (!e.kernel().region.contains(value)) {
      loaded.insert(value);
    } else if (node.is<op::Map, op::Convert>()) {
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
  }
  return loaded;
}

}  // namespace

ResidentProduct::ResidentProduct(const Plan& plan, int kernel, std::int64_t first_block,
                                 Columns own)
    : kernel_(kernel),
      value_(plan.kernels[kernel].first()),
      first_block_(first_block),
      own_(own),
      columns_(plan.graph[value_].type.shape[0]),
      chunks_(ir::ceil_div(plan.graph[plan.graph[value_].operands[0]].type.shape[0], kChunk)) {
  const std::int64_t tiles = columns_ / own.period * own.width / kTileColumns;
  passes_ = ir::ceil_div(tiles, 4 * kMostTiles);
  warps_across_ = ir::ceil_div(tiles, passes_ * kMostTiles);
  tiles_ = ir::ceil_div(tiles, passes_ * warps_across_);
  warps_deep_ = std::min(kWarps / warps_across_, chunks_);
  warps_deep_ = ir::ceil_div(chunks_, ir::ceil_div(chunks_, warps_deep_));
}

Columns ResidentProduct::deal(std::int64_t period, std::int64_t blocks) {
  return {period, round_up(ir::ceil_div(period, blocks), kTileColumns)};
}

std::int64_t ResidentProduct::weight_bytes() const {
  return passes_ * warps_across_ * tiles_ * chunks_ * kChunkBytes;
}

// An odd number of tiles puts the rows that a warp writes together in different banks.
std::int64_t ResidentProduct::sum_row_bytes() const {
  return (warps_across_ * tiles_ | 1) * kTileColumns * 4;
}

std::int64_t ResidentProduct::work_bytes() const { return warps_deep_ * kRows * sum_row_bytes(); }

void ResidentProduct::on_own_blocks(ThreadEmitter& e, const std::function<void()>& body) const {
  e.code().when(within(e.scan()->rank - first_block_, ir::ceil_div(own_.period, own_.width)), body);
}

std::pair<Int, Int> ResidentProduct::own_column(ThreadEmitter& e, Int number) const {
  const Int run = e.threads().divide(number, own_.width).first;
  const Int offset = (e.scan()->rank - first_block_ - run) * own_.width + number;
  return {run * own_.period + offset, (run < columns_ / own_.period) & (offset < own_.period)};
}

// Each thread reads eight neighbours, which lie along the depth or across a tile.
void ResidentProduct::load_weights(ThreadEmitter& e, Int weights) const {
  ThreadCode& code = e.threads();
  const Node& pack = e.graph()[e.graph()[value_].operands[1]];
  const bool along_depth = pack.as<op::Pack>()->axis == 1;
  const std::int64_t columns = passes_ * warps_across_ * tiles_ * kTileColumns;
  const Shape shape =
      along_depth ? Shape{columns, chunks_ * kChunk} : Shape{chunks_ * kChunk, columns};
  const auto copy = [&](const Item& part) {
    Access access = part.access;
    const Int number = access.features[along_depth ? 0 : 1].base;
    const Int depth = access.features[along_depth ? 1 : 0].base;
    const auto [column, exists] = own_column(e, number);
    access.features[along_depth ? 0 : 1] = {column};
    Lanes elements;
    code.guarded(exists & (depth < pack.type.shape[along_depth ? 1 : 0]),
                 [&] { elements = read_padded(e, pack.operands[0], access, 1, 8); });
    const Int first = weights + (number / kTileColumns * chunks_ + depth / kChunk) * kChunkBytes;
    if (along_depth) {
      code.store(first + (number % kTileColumns * 4 + depth / 8 % 4) * 16, code.as_words(elements),
                 kUntagged);
    } else {
      code.store(first + depth % kChunk * 2, elements, kUntagged, kChunk);
    }
  };
  on_own_blocks(
      e, [&] { Domain(e, {}, {}, shape, 1, 8).share(code.thread(), kScanThreads, 4, copy); });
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
        code.guarded(row.real, [&] {
          halves.push_back(words_of(code.as_words(read_padded(e, left, access, 0, 8))));
        });
      }
      for (std::int64_t i = 0; i < at_once * tiles_; ++i) {
        const Fragment& upper = halves[i / tiles_ * 2];
        const Fragment& lower = halves[i / tiles_ * 2 + 1];
        // Past the last chunk the left operand is zero. The weights must be zeroed too, since 0
        // times an infinity is NaN.
        const Int wanted = chunk(i / tiles_);
        const Int exists =
            chunks_ % (warps_deep_ * at_once) == 0 ? code.truth(true) : wanted < chunks_;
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
      store_sums(
          code, sums[tile],
          work + deep * (kRows * sum_row_bytes()) + (across * tiles_ + tile) * (kTileColumns * 4),
          lane, sum_row_bytes());
    }
  });
}

// The epilogue's operands are loaded first, so that computing the sums hides their latency.
void ResidentProduct::run_pass(ThreadEmitter& e, const Domain& points, Int first_row,
                               Int first_number, Int weights, Int work) const {
  ThreadCode& code = e.threads();
  const std::int64_t columns = warps_across_ * tiles_ * kTileColumns;
  const int width = vector_width(own_.period, 2 * ir::ceil_div(kRows * columns, kScanThreads) - 1);
  const Domain places(e, {}, {}, {kRows, columns}, 1, width);
  struct Share {
    Item item;
    Int sums;
    std::map<Value, Lanes> operands;
  };
  std::vector<Share> shares;
  for (std::int64_t first = 0; first < kRows * columns / width; first += kScanThreads) {
    const Item place = places.item(code.thread() + first);
    const Int row = place.access.features[0].base;
    const Int column = place.access.features[1].base;
    const Item point = points.item(first_row + row);
    const auto [feature, exists] = own_column(e, first_number + column);
    Share& share = shares.emplace_back(
        Share{{{point.access.point, {{feature}}, 0, width}, place.real & point.real & exists},
              work + row * sum_row_bytes() + column * 4});
    code.guarded(share.item.real, [&] {
      for (const Value x : epilogue_operands(e)) share.operands[x] = e.load(x, share.item.access);
    });
  }
  sum(e, points, first_row, weights, work);
  block_barrier(code);
  for (const Share& share : shares) {
    const Access& access = share.item.access;
    code.when(share.item.real, [&] {
      code.storing_last([&] {
        for (const auto& [x, lanes] : share.operands) e.remember(x, access, lanes);
        e.put(value_, access,
              sum_parts(code, share.sums, width, warps_deep_, kRows * sum_row_bytes()));
        e.run(e.kernel().nests[0], access);
      });
    });
  }
}

void ResidentProduct::multiply(ThreadEmitter& e, Int weights, Int work) const {
  ThreadCode& code = e.threads();
  const Domain points(e, e.origin(), e.kernel().region.rows);
  const std::int64_t tiles = warps_across_ * tiles_;
  on_own_blocks(e, [&] {
    code.repeat(code.integer(0), points.size(), kRows, [&](Int first_row) {
      code.repeat(code.integer(0), code.integer(passes_), 1, [&](Int pass) {
        code.when(code.integer(0) < first_row + pass, [&] { block_barrier(code); });
        run_pass(e, points, first_row, pass * (tiles * kTileColumns),
                 weights + pass * (tiles * chunks_ * kChunkBytes), work);
      });
    });
  });
}

}  // namespace heed::backend::cuda
