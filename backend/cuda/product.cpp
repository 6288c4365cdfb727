// The product generator. A block streams tiles of both operands, as they lie in memory, through
// shared memory; sums one square of the result, in bf16 on the tensor cores; and runs the kernel's
// epilogue on it.
#include <algorithm>

#include "backend/cuda/generators.h"
#include "backend/cuda/instructions.h"

namespace heed::backend::cuda {
namespace {

using namespace ir;

constexpr int kThreads = 256;
constexpr std::int64_t kSide = 64;
constexpr std::int64_t kDepthBytes = 128;
constexpr std::int64_t kChunkBytes = 16;
constexpr std::int64_t kStages = 4;
// Each row of a tile is padded by a chunk, which spreads a column over all the banks.
constexpr std::int64_t kTileBytes = kSide * (kDepthBytes + kChunkBytes);
constexpr std::int64_t kSumRowBytes = (kSide + 8) * 4;
constexpr std::int64_t kSumBytes = kSide * kSumRowBytes;

// A matrix whose rows are a value's points or, if it has none, its first axis.
struct Operand {
  Value value = 0;
  bool sums_along_row = false;
  Int first;  // Of this block's square, along the axis that is not summed.
};

class ProductGenerator {
 public:
  explicit ProductGenerator(ThreadEmitter& emitter)
      : e_(emitter),
        code_(emitter.threads()),
        nest_(emitter.kernel().nests[0]),
        value_(nest_.items[0].value),
        node_(emitter.graph()[value_]),
        sums_rows_(node_.type.rows.empty()),
        element_(emitter.graph()[node_.operands[1]].type.element),
        size_(byte_size(element_)),
        depth_(kDepthBytes / size_),
        points_(emitter, emitter.origin(),
                sums_rows_ ? node_.as<op::Dot>()->over : emitter.kernel().region.rows),
        thread_(code_.thread()) {}

  void run() {
    const Node& pack = e_.graph()[node_.operands[1]];
    const std::int64_t across = ir::ceil_div(node_.type.shape.back(), kSide);
    const auto [row, column] = code_.divide(code_.block(), across);
    left_ = {node_.operands[0], !sums_rows_, row * kSide};
    right_ = {pack.operands[0], !sums_rows_ && pack.as<op::Pack>()->axis == 1, column * kSide};
    const Int steps = ceil_div(
        sums_rows_ ? points_.size() : code_.integer(e_.graph()[left_.value].type.shape[0]), depth_);

    gpu::Launch& launch = code_.launch();
    launch.threads = kThreads;
    launch.rows = e_.kernel().region.rows;
    launch.points = kSide;
    launch.columns = across * (sums_rows_ ? ir::ceil_div(node_.type.shape[0], kSide) : 1);
    launch.shared_bytes = std::max(
        2 * kTileBytes * std::min(constant_of(steps).value_or(kStages), kStages), 2 * kSumBytes);

    element_ == Element::BF16 ? multiply_bf16(steps) : multiply_f32(steps);
    block_barrier(code_);
    finish(element_ == Element::BF16 ? 2 : 1);
  }

 private:
  std::int64_t row_bytes(const Operand& operand) const {
    return (operand.sums_along_row ? depth_ : kSide) * size_ + kChunkBytes;
  }

  // The address in a tile of the element at `depth` along the summed axis and `side` along the
  // other.
  Int place(const Operand& operand, Int tile, Int side, Int depth) const {
    return tile + (operand.sums_along_row ? side * row_bytes(operand) + depth * size_
                                          : depth * row_bytes(operand) + side * size_);
  }

  std::int64_t threads_per_row(const Operand& operand) const {
    return kThreads / (operand.sums_along_row ? kSide : depth_);
  }

  // The one row of a tile that this thread helps to fetch.
  Item own_row(const Operand& operand, Int first) {
    const Type& type = e_.graph()[operand.value].type;
    const Int number = first + thread_ / threads_per_row(operand);
    return type.rows.empty() ? Domain(e_, {}, {}, {type.shape[0]}).item(number)
                             : points_.item(number);
  }

  void fetch(const Operand& operand, const Item& row, Int first_column, Int tile) {
    const std::int64_t sharers = threads_per_row(operand);
    const std::int64_t columns = e_.graph()[operand.value].type.shape.back();
    const std::int64_t chunk = kChunkBytes / size_;
    for (std::int64_t i = 0; i < row_bytes(operand) / kChunkBytes - 1; i += sharers) {
      const Int number = thread_ % sharers + i;
      const Int column = first_column + number * chunk;
      const Int target = tile + thread_ / sharers * row_bytes(operand) + number * kChunkBytes;
      Access access = row.access;
      access.features.push_back({column});
      const Int source = e_.address(operand.value, access);
      if (code_.alignment(source) < kChunkBytes) {
        Lanes elements;
        masked(code_, row.real, [&] {
          elements =
              read_padded(e_, operand.value, access, static_cast<int>(access.features.size()) - 1,
                          static_cast<int>(chunk));
        });
        code_.store(target, code_.as_words(elements), kUntagged);
        continue;
      }
      const Int real = row.real & (column < columns);
      const Int bytes = columns % chunk == 0
                            ? column.like(kChunkBytes)
                            : min((code_.integer(columns) - column) * size_, kChunkBytes);
      start_copy(code_, target, code_.select(real, source, e_.base_address(operand.value)),
                 code_.select(real, bytes, bytes.like(0)));
    }
  }

  // Calls `multiply` on each pair of tiles, while the next few are on their way.
  void stream(Int steps, const std::function<void(Int left, Int right)>& multiply) {
    const auto tile = [&](Int step, std::int64_t which) {
      return code_.shared(which * kTileBytes) + step % kStages * (2 * kTileBytes);
    };
    const std::array operands{left_, right_};
    const std::array fixed_rows{own_row(left_, left_.first), own_row(right_, right_.first)};
    code_.repeat(code_.integer(0), steps + (kStages - 1), 1, [&](Int step) {
      const Int arrived = code_.integer(kStages - 2) < step;
      code_.when(arrived, [&] {
        await_copies(code_, kStages - 2);
        block_barrier(code_);
      });
      code_.when(step < steps, [&] {
        for (const int i : {0, 1}) {
          const Operand& operand = operands[i];
          if (operand.sums_along_row) {
            fetch(operand, fixed_rows[i], step * depth_, tile(step, i));
          } else {
            fetch(operand, own_row(operand, step * depth_), operand.first, tile(step, i));
          }
        }
      });
      end_batch_of_copies(code_);
      code_.when(arrived, [&] { multiply(tile(step + 1, 0), tile(step + 1, 1)); });
    });
    block_barrier(code_);
  }

  // Each warp sums one quarter of the square over one half of a tile's depth.
  void multiply_bf16(Int steps) {
    const Int lane = thread_ % kWarp;
    const Int warp = thread_ / kWarp;
    const Int top = warp % 2 * 32;
    const Int edge = warp / 2 % 2 * 32;
    std::array<std::array<std::array<Variable, 4>, 4>, 2> sums;
    for (auto& row : sums) std::ranges::generate(row, [&] { return zero_sums(code_); });
    // Loads 16 x 16 elements as four 8 x 8 matrices, in the order that `mma` wants: the summed axis
    // changes slowest for the left operand, and fastest for the right.
    const auto load = [&](const Operand& operand, Int tile, Int side, Int depth) {
      const bool is_left = &operand == &left_;
      side = side + lane / (is_left ? 8 : 16) % 2 * 8;
      depth = depth + lane / (is_left ? 16 : 8) % 2 * 8;
      Int& row = operand.sums_along_row ? side : depth;
      row = row + lane % 8;
      return load_matrices(code_, place(operand, tile, side, depth), !operand.sums_along_row);
    };
    stream(steps, [&](Int left, Int right) {
      for (const int k : {0, 16}) {
        const Int depth = warp / 4 * 32 + k;
        const std::array rows{load(left_, left, top, depth), load(left_, left, top + 16, depth)};
        const std::array columns{load(right_, right, edge, depth),
                                 load(right_, right, edge + 16, depth)};
        for (std::size_t i = 0; i < 8; ++i) {
          const Fragment& pair = columns[i % 4 / 2];
          multiply_add(code_, sums[i / 4][i % 4], rows[i / 4], pair[i % 2 * 2],
                       pair[i % 2 * 2 + 1]);
        }
      }
    });
    for (std::size_t i = 0; i < 8; ++i) {
      const Int corner = code_.shared(0) + warp / 4 * kSumBytes +
                         (top + i / 4 * 16) * kSumRowBytes + (edge + i % 4 * 8) * 4;
      store_sums(code_, sums[i / 4][i % 4], corner, lane, kSumRowBytes);
    }
  }

  // Each thread has 4 x 4 sums. Tensor cores would round the operands.
  void multiply_f32(Int steps) {
    const auto side = [&](const Operand& operand, int i) {
      const Int own = &operand == &left_ ? thread_ / 16 : thread_ % 16;
      return operand.sums_along_row ? own + 16 * i : own * 4 + i;
    };
    std::array<std::array<Variable, 4>, 4> sums;
    std::ranges::generate(sums, [&] { return zero_sums(code_); });
    // Loads 4 x 4 elements, indexed as [side][depth].
    const auto load = [&](const Operand& operand, Int tile, Int depth) {
      std::array<std::array<Lanes, 4>, 4> block;
      for (int i = 0; i < 4; ++i) {
        const bool along = operand.sums_along_row;
        const Int at = place(operand, tile, side(operand, along ? i : 0), depth + (along ? 0 : i));
        const Lanes vector = code_.load(at, Element::F32, 4, kUntagged);
        for (int j = 0; j < 4; ++j) (along ? block[i][j] : block[j][i]) = code_.lane(vector, j);
      }
      return block;
    };
    stream(steps, [&](Int left, Int right) {
      code_.repeat(code_.integer(0), code_.integer(depth_ / 4), 1, [&](Int quad) {
        const auto rows = load(left_, left, quad * 4);
        const auto columns = load(right_, right, quad * 4);
        for (int i = 0; i < 64; ++i) {
          const Variable& sum = sums[i / 4 % 4][i % 4];
          sum.set(lanes::apply(Instruction::MulAdd, rows[i / 4 % 4][i / 16], columns[i % 4][i / 16],
                               sum.get()));
        }
      });
    });
    for (int i = 0; i < 16; ++i) {
      code_.store(code_.shared(0) + side(left_, i / 4) * kSumRowBytes + side(right_, i % 4) * 4,
                  sums[i / 4][i % 4].get(), kUntagged);
    }
  }

  // Runs the epilogue. The square is divided among the threads afresh, so that neighbouring threads
  // write neighbouring columns.
  void finish(int halves) {
    const std::int64_t columns = node_.type.shape.back();
    const int width = vector_width(columns);
    const std::int64_t sharers = kSide / width;
    const std::int64_t rows_at_once = kThreads / sharers;
    const Int column = thread_ % sharers * width;
    const Domain rows = sums_rows_ ? Domain(e_, {}, {}, {node_.type.shape[0]}) : points_;
    code_.when(right_.first + column < columns, [&] {
      code_.repeat(code_.integer(0), code_.integer(kSide), 4 * rows_at_once, [&](Int first) {
        code_.storing_last([&] {
          for (int i = 0; i < 4; ++i) {
            const Int row = first + i * rows_at_once + thread_ / sharers;
            Item item = rows.item(left_.first + row);
            item.access.axis = static_cast<int>(item.access.features.size());
            item.access.count = width;
            item.access.features.push_back({right_.first + column});
            const Lanes sum = sum_parts(code_, code_.shared(0) + row * kSumRowBytes + column * 4,
                                        width, halves, kSumBytes);
            masked(code_, item.real, [&] {
              e_.put(value_, item.access, sum);
              e_.run(nest_, item.access);
            });
          }
        });
      });
    });
  }

  ThreadEmitter& e_;
  ThreadCode& code_;
  const LoopNest& nest_;
  Value value_;
  const Node& node_;
  bool sums_rows_;
  Element element_;
  std::int64_t size_;   // Of an element.
  std::int64_t depth_;  // Of a tile.
  Domain points_;
  Int thread_;
  Operand left_;
  Operand right_;
};

}  // namespace

void generate_product(ThreadEmitter& emitter) { ProductGenerator(emitter).run(); }

Lanes read_padded(ThreadEmitter& e, Value value, const Access& first, int axis, int count) {
  ThreadCode& code = e.threads();
  const std::int64_t size = e.graph()[value].type.shape[axis];
  const bool whole = size % count == 0 && code.alignment(first.features[axis].value()) >= count;
  std::vector<Lanes> parts(whole ? 1 : count);
  for (int i = 0; i < parts.size(); ++i) {
    Access access{first.point, first.features, axis, whole ? count : 1};
    access.features[axis].offset += i;
    code.guarded(access.features[axis].value() < size, [&] { parts[i] = e.load(value, access); });
  }
  return code.join(parts);
}

void generate_clear(ThreadEmitter& e, const std::vector<Value>& values) {
  ThreadCode& code = e.threads();
  gpu::Launch& launch = code.launch();
  launch.threads = kThreads;
  launch.rows = e.graph()[values[0]].type.rows;
  launch.points = kThreads / kWarp;
  const Domain points(e, {}, launch.rows);
  const Int number = code.block() * launch.points + code.thread() / kWarp;
  const Item row = points.item(number);
  code.when((number < points.size()) & (row.real ^ 1), [&] {
    for (const Value value : values) {
      if (e.graph()[value].type.rows.empty()) continue;
      code.loop(code.thread() % kWarp, code.integer(e.buffer(value).row_bytes / kChunkBytes), kWarp,
                [&](Int chunk) {
                  code.store(e.row_address(value, row.access.point) + chunk * kChunkBytes,
                             code.spread(code.constant(0), 4), value);
                });
    }
  });
}

}  // namespace heed::backend::cuda
