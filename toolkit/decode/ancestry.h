// Beam search reorders its hypotheses at every step. Their states stay where they were computed,
// and kernels find them through a table of ancestors, which this keeps up to date.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>
#include "ir/error.h"

namespace heed::toolkit {

class Ancestry {
 public:
  Ancestry() = default;
  // `table` is ir::Frame::ancestors, for `rows` beams in all, `width` for each example. Each beam
  // starts as its own ancestor.
  Ancestry(std::span<std::int32_t> table, std::int64_t rows, std::int64_t width)
      : table_(table), steps_(std::ssize(table) / rows), width_(width) {
    for (std::int64_t row = 0; row < rows; ++row)
      std::fill_n(table.begin() + row * steps_, steps_, static_cast<std::int32_t>(row % width));
  }

  // After the step at `position`: each beam takes over the history of beam
  // parents[example * width + beam] of the same example.
  void reorder(std::int64_t position, std::span<const std::int32_t> parents) {
    require(parents.size() * steps_ == table_.size() && position < steps_,
            "each beam has one parent");
    for (std::int64_t first = 0; first < parents.size(); first += width_) {
      const auto lines = table_.begin() + first * steps_;
      before_.assign(lines, lines + width_ * steps_);
      for (std::int64_t beam = 0; beam < width_; ++beam) {
        const std::int32_t parent = parents[first + beam];
        require(parent >= 0 && parent < width_, "a parent is not a beam");
        std::copy_n(before_.begin() + parent * steps_, position + 1, lines + beam * steps_);
      }
    }
  }

 private:
  std::span<std::int32_t> table_;
  std::int64_t steps_ = 0;
  std::int64_t width_ = 1;
  std::vector<std::int32_t> before_;
};

}  // namespace heed::toolkit
