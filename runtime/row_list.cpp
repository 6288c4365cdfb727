#include "runtime/row_list.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace heed::runtime {

using namespace ir;

namespace {

// When a task of a weight's gradient is cut into parts, each part packs the left operand again.
// This estimates that cost as a fraction of the whole task. It is high enough that, with two
// threads, only a kernel of five tasks or fewer is cut.
constexpr double kRepeatedWork = 0.2;

std::int64_t best_parts(const Grid& grid, int threads) {
  const auto time = [&](std::int64_t parts) {
    return static_cast<double>(ceil_div(grid.columns * parts, threads)) *
           (1 / static_cast<double>(parts) + kRepeatedWork);
  };
  std::int64_t best = 1;
  for (std::int64_t parts = 2; parts <= grid.most_parts; ++parts) {
    if (time(parts) < time(best)) best = parts;
  }
  return best;
}

}  // namespace

RowList::RowList(const Graph& graph, const Grid& grid, Rows bound)
    : graph_(&graph),
      order_(grid.order()),
      bound_(bound.list()),
      ragged_(((grid.rows | bound) - Rows{kBatch}).list()),
      at_(graph.indices.size()) {}

void RowList::publish(Frame& frame) {
  if (order_.empty()) {
    frame.point_count = 1;
    return;
  }
  for (const IndexId index : bound_) {
    const auto position = static_cast<std::int32_t>(frame.positions[index]);
    fresh_ &= std::exchange(at_[index], position) == position;
  }
  if (!std::exchange(fresh_, true)) {
    points_.clear();
    extend(frame, 0);
  }
  frame.points = points_.data();
  frame.point_count = std::ssize(points_) / std::ssize(order_);
}

void RowList::extend(const Frame& frame, std::size_t depth) {
  const IndexId own = order_[depth];
  const auto is_real = [&](IndexId index) {
    const auto parent = graph_->indices[index].parent;
    return parent ? at_[index] <= at_[*parent] : at_[index] < frame.lengths[index][at_[kBatch]];
  };
  for (at_[own] = 0; at_[own] < frame.extents[own]; ++at_[own]) {
    if (depth + 1 < order_.size()) {
      extend(frame, depth + 1);
    } else if (std::ranges::all_of(ragged_, is_real)) {
      for (const IndexId index : order_) points_.push_back(at_[index]);
    }
  }
}

std::int64_t cut_into_tasks(const Grid& grid, int threads, Frame& frame) {
  if (frame.point_count == 0) return 0;
  if (grid.block == 0) {
    frame.parts = best_parts(grid, threads);
    return grid.columns * frame.parts;
  }
  std::int64_t blocks = ceil_div(frame.point_count, grid.block);
  if (frame.point_count >= grid.enough * threads) {
    blocks = round_up(blocks, threads);
  } else if (blocks * grid.columns < 2 * std::int64_t{threads}) {
    // With so few tasks, the threads should get equally many.
    blocks = round_up(blocks, threads / std::gcd(grid.columns, threads));
  }
  frame.points_per_task = round_up(ceil_div(frame.point_count, blocks), grid.unit);
  return ceil_div(frame.point_count, frame.points_per_task) * grid.columns;
}

}  // namespace heed::runtime
