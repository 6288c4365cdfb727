// The contraction generator. A task sums one block of the result in scratch memory, then runs the
// kernel's epilogue (bias, activation, rounding) on it while it is in cache. If more loop nests
// follow, a task makes whole rows, and takes each through them.
#include <algorithm>
#include <cstddef>
#include <span>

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
        nest_(emitter.kernel().nests[0]),
        value_(nest_.items[0].value),
        node_(emitter.graph()[value_]),
        left_(node_.operands[0]),
        right_(node_.operands[1]),
        element_(emitter.graph()[right_].type.element),
        tiling_(code_.target(), element_),
        columns_(node_.type.shape.back()) {}

  // x<rows>[K] times a weight.
  void apply_weight() {
    const std::vector<LoopNest>& nests = e_.kernel().nests;
    const bool whole_rows = e_.schedule().kind == Schedule::Kind::ProductRows;
    const std::int64_t groups = e_.schedule().groups;
    const Range own = e_.own_points();
    const Int rows = own.end - own.begin;
    const auto for_own_rows = [&](const std::function<void(Int, const Point&)>& body) {
      code_.repeat(code_.integer(0), rows, 1, [&](Int row) {
        e_.set_own_point(row);
        body(row, e_.point(own.begin + row));
      });
    };
    for_own_rows([&](Int row, const Point& point) { list_row(row, e_.row_address(left_, point)); });

    const auto run_group = [&](Int group) {
      choose_columns(group, groups);
      const std::int64_t words = ir::ceil_div(e_.graph()[left_].type.shape[0], per_word(element_));
      multiply(code_.integer(words), rows, 4, [](Int word, Int) { return word * 4; });
      for_own_rows([&](Int row, const Point& point) {
        code_.when(equal(group, 0), [&] { e_.pad_rows(point); });
        finish_row(row, {point});
      });
    };
    if (!whole_rows) return run_group(e_.task() % groups);
    code_.repeat(code_.integer(0), code_.integer(groups), 1, run_group);
    for_own_rows([&](Int, const Point& point) {
      for (const LoopNest& nest : std::span(nests).subspan(1)) emit_nest(e_, nest, point);
    });
  }

  // g<rows>[M] times x<rows>[N], summed over the rows.
  void sum_rows() {
    const std::int64_t height = node_.type.shape[0];
    const int lanes = code_.target().lanes;
    const std::int64_t block = e_.schedule().height;
    const Int groups =
        code_.load_integer(code_.parameter(0) + offsetof(Frame, parts), 64) * e_.schedule().groups;
    choose_columns(e_.task() % groups, groups);
    const Int first = e_.task() / groups * block;
    const Int rows = min(code_.integer(height) - first, block);

    // The task packs its own columns of g, a piece at a time.
    const Int left = e_.scratch() + tiling_.left_offset;
    code_.repeat(code_.integer(0), rows, 1, [&](Int row) { list_row(row, left + row * 4); });
    multiply(ceil_div(e_.point_count(), per_word(element_)), rows, Tiling::kLeftStride,
             [&](Int start, Int words) {
               code_.repeat(code_.integer(0), words, 1, [&](Int word) {
                 prefetch_left(start + word + kWordsAhead, first, block);
                 const WordReader reader(e_, left_, element_, start + word);
                 e_.for_vectors(
                     height, lanes, Range{first, first + block}, [&](Int column, int count) {
                       code_.store(left + word * Tiling::kLeftStride + (column - first) * 4,
                                   reader.read(column, count), kUntagged);
                     });
               });
               return code_.integer(0);
             });
    code_.repeat(code_.integer(0), rows, 1,
                 [&](Int row) { finish_row(row, {{}, {{first + row}}}); });
  }

 private:
  void choose_columns(Int group, IntOrConstant groups) {
    const auto edge = [&](Int at) {
      return at * ir::ceil_div(columns_, tiling_.columns) / groups * tiling_.columns;
    };
    range_ = {edge(group), edge(group + 1)};
  }

  // The pieces of g that a task reads are too short and far apart for the hardware prefetcher.
  static constexpr std::int64_t kWordsAhead = 10;
  void prefetch_left(Int word, Int first_column, std::int64_t columns) {
    for (int part = 0; part < per_word(element_); ++part) {
      const Point point = e_.point(min(word * per_word(element_) + part, e_.point_count() - 1));
      const Int piece = e_.row_address(left_, point) + first_column * byte_size(element_);
      for (std::int64_t offset = 0; offset < columns * byte_size(element_); offset += 64)
        code_.prefetch(piece + offset);
    }
  }

  void list_row(Int row, Int address) {
    code_.store_integer(e_.scratch() + tiling_.row_list_offset + row * 8, address);
  }

  // `ready_left(first word, words)` returns where those words start in each listed row.
  void multiply(Int words, Int rows, std::int64_t word_stride,
                const std::function<Int(Int, Int)>& ready_left) {
    const std::int64_t word_bytes = 4 * tiling_.columns;
    const Int panels = e_.base_address(right_);
    // The columns to prefetch next. AMX prefetches a whole block ahead, so after the last columns
    // it must wrap round to the first.
    const Int following = tiling_.amx
                              ? code_.select(range_.end < columns_, range_.end, code_.integer(0))
                              : range_.end;
    code_.repeat(code_.integer(0), words, tiling_.depth, [&](Int word) {
      const Int count = min(words - word, tiling_.depth);
      const Int right = panels + range_.begin * words * 4 + word * word_bytes;
      call_block(code_, element_,
                 {.row_list = e_.scratch() + tiling_.row_list_offset,
                  .first_word = ready_left(word, count),
                  .word_stride = code_.integer(word_stride),
                  .right = right,
                  .panel_stride = words * word_bytes,
                  .next = code_.select(word + count < words, right + count * word_bytes,
                                       panels + following * words * 4),
                  .sums = e_.scratch(),
                  .rows = rows,
                  .panels = (range_.end - range_.begin) / tiling_.columns,
                  .words = count,
                  .fresh = code_.resize(equal(word, 0), 64)});
    });
  }

  // Runs the epilogue on one row of sums. `place` has all of its coordinates but the column.
  void finish_row(Int row, const Access& place) {
    e_.for_vectors(columns_, code_.target().lanes, range_, [&](Int column, int count) {
      Access access{place.point, place.features, static_cast<int>(place.features.size()), count};
      access.features.push_back({column});
      const Int address = e_.scratch() + row * tiling_.sum_stride + (column - range_.begin) * 4;
      const Lanes sum = code_.load(address, element_ == Element::I8 ? Element::I32 : Element::F32,
                                   count, kUntagged);
      e_.put(value_, access, code_.convert(sum, Element::F32));
      e_.run(nest_, access);
    });
  }

  Emitter& e_;
  Code& code_;
  const LoopNest& nest_;
  Value value_;
  const Node& node_;
  Value left_;
  Value right_;
  Element element_;
  const Tiling tiling_;
  std::int64_t columns_;
  Range range_;  // This task's columns.
};

}  // namespace

void generate_product(Emitter& emitter) { ProductGenerator(emitter).apply_weight(); }
void generate_outer_product(Emitter& emitter) { ProductGenerator(emitter).sum_rows(); }

}  // namespace heed::backend
