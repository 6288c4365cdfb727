// The contraction generator. A task sums one block of the result in scratch memory, then runs the
// kernel's epilogue (bias, activation, rounding) on it while it is in cache.
#include <algorithm>
#include <numeric>

#include "backend/generators.h"
#include "backend/tile.h"

namespace heed::backend {
namespace {

using namespace ir;

class ProductGenerator {
 public:
  explicit ProductGenerator(Emitter& emitter)
      : e_(emitter),
        code_(emitter.code()),
        tiling_(code_.target()),
        sweep_(emitter.kernel().sweeps[0]),
        value_(sweep_.items[0].value),
        node_(emitter.graph()[value_]),
        left_(node_.operands[0]),
        right_(node_.operands[1]),
        element_(emitter.graph()[right_].type.element),
        columns_(node_.type.shape.back()) {}

  // x<rows>[K] times a weight.
  Grid apply_weight() {
    // Only the innermost free rows lie at one stride from each other.
    std::vector<IndexId> outer = node_.type.rows.list();
    Grid grid{.block = Tiling::kBlockRows};
    for (; !outer.empty() && !e_.kernel().bound.has(outer.back()); outer.pop_back())
      grid.blocked |= {outer.back()};
    grid.outer = e_.kernel().region.rows - grid.blocked;
    // One step of a loop has few rows, so its tasks are single panels.
    grid.columns = split_columns(e_.kernel().bound.empty() ? 2 : columns_);

    const Int total = e_.extent(grid.blocked);
    const Int blocks = ceil_div(total, grid.block);
    const Int block = e_.task() / grid.columns;
    const Int even = ceil_div(ceil_div(total, blocks), Tiling::kRows) * Tiling::kRows;
    const Int first = block % blocks * even;
    const Int rows = min(even, total - first);
    const Point base = e_.locate(e_.bound_point(), grid.outer.list(), block / blocks);
    const auto point_of = [&](Int row) {
      return e_.locate(base, grid.blocked.list(), first + row);
    };

    code_.when(code_.integer(0) < rows, [&] {
      const Int left = e_.row_address(left_, point_of(code_.integer(0)));
      const std::int64_t words = ir::ceil_div(e_.graph()[left_].type.shape[0], per_word(element_));
      multiply(code_.integer(words), rows, [&](Int word, Int) {
        return Block{left + word * 4, code_.integer(e_.buffer(left_).row_bytes), code_.integer(4)};
      });
      code_.repeat(code_.integer(0), rows, 1, [&](Int row) {
        const Point point = point_of(row);
        code_.when(e_.is_real(point), [&] {
          code_.when(equal(range_.begin, 0), [&] { e_.pad_rows(point); });
          finish_row(row, {point});
        });
      });
    });
    return grid;
  }

  // g<rows>[M] times x<rows>[N], summed over the rows.
  Grid sum_rows() {
    const std::int64_t height = node_.type.shape[0];
    const int lanes = code_.target().lanes;
    // A multiple of both the tile and the vector, and small enough to give every thread a task.
    const std::int64_t unit = std::lcm<std::int64_t>(Tiling::kRows, lanes);
    const std::int64_t block =
        std::min(round_up(ir::ceil_div(height, 8), unit), Tiling::kBlockRows);
    const std::int64_t groups = split_columns(1);
    const Int first = e_.task() / groups * block;
    const Int rows = min(code_.integer(height) - first, block);
    const Int left = e_.scratch() + Tiling::kLeftOffset;

    multiply(ceil_div(e_.extent(node_.as<op::Dot>()->over), per_word(element_)), rows,
             [&](Int start, Int words) {
               code_.repeat(code_.integer(0), words, 1, [&](Int word) {
                 const WordReader reader(e_, left_, element_, start + word);
                 e_.for_vectors(
                     height, lanes, Range{first, first + block}, [&](Int column, int count) {
                       code_.store(left + word * Tiling::kLeftStride + (column - first) * 4,
                                   reader.read(column, count), kUntagged);
                     });
               });
               return Block{left, code_.integer(4), code_.integer(Tiling::kLeftStride)};
             });
    code_.repeat(code_.integer(0), rows, 1,
                 [&](Int row) { finish_row(row, {{}, {{first + row}}}); });
    return {.columns = ir::ceil_div(height, block) * groups};
  }

 private:
  // Deals whole panels into at least `wanted` groups, if there are that many, and finds this
  // task's.
  std::int64_t split_columns(std::int64_t wanted) {
    const std::int64_t panels = ir::ceil_div(columns_, tiling_.columns);
    const std::int64_t groups = std::clamp(wanted, ir::ceil_div(columns_, Tiling::kBlockColumns),
                                           std::max(panels * tiling_.columns / kPackedColumns,
                                                    ir::ceil_div(columns_, Tiling::kBlockColumns)));
    const auto edge = [&](Int group) { return group * panels / groups * tiling_.columns; };
    range_ = {edge(e_.task() % groups), edge(e_.task() % groups + 1)};
    return groups;
  }

  // `left_part(first word, words)` gives the left operand's side of each block.
  void multiply(Int words, Int rows, const std::function<Block(Int, Int)>& left_part) {
    const Int panel_stride = words * (4 * tiling_.columns);
    code_.repeat(code_.integer(0), words, tiling_.depth, [&](Int word) {
      const Int count = min(words - word, tiling_.depth);
      Block block = left_part(word, count);
      block.right =
          e_.base_address(right_) + range_.begin * words * 4 + word * (4 * tiling_.columns);
      block.panel_stride = panel_stride;
      block.sums = e_.scratch();
      block.rows = rows;
      block.panels = (range_.end - range_.begin) / tiling_.columns;
      block.words = count;
      block.fresh = code_.resize(equal(word, 0), 64);
      call_block(code_, element_, block);
    });
  }

  // `place` lacks only the column.
  void finish_row(Int row, const Access& place) {
    e_.for_vectors(columns_, code_.target().lanes, range_, [&](Int column, int count) {
      Access access{place.point, place.features, static_cast<int>(place.features.size()), count};
      access.features.push_back({column});
      const Int sum = e_.scratch() + row * Tiling::kSumStride + (column - range_.begin) * 4;
      e_.put(value_, access, code_.load(sum, Element::F32, count, kUntagged));
      e_.run(sweep_, access);
    });
  }

  Emitter& e_;
  Code& code_;
  const Tiling tiling_;
  const Sweep& sweep_;
  Value value_;
  const Node& node_;
  Value left_;
  Value right_;
  Element element_;
  std::int64_t columns_;
  Range range_;  // This task's columns.
};

}  // namespace

Grid generate_product(Emitter& emitter) {
  ProductGenerator generator(emitter);
  return emitter.kernel().region.rows.empty() ? generator.sum_rows() : generator.apply_weight();
}

}  // namespace heed::backend
