// A product within a scan's launch. Each block keeps some columns of the weight in shared memory
// for all the steps, and multiplies its team's examples by them, 16 rows at a time.
#pragma once

#include "backend/cuda/domain.h"
#include "backend/cuda/ownership.h"

namespace heed::backend::cuda {

inline constexpr int kScanThreads = 512;

class ResidentProduct {
 public:
  // On the team's blocks from `first_block` on.
  ResidentProduct(const ir::Plan& plan, int kernel, std::int64_t first_block, Columns own);

  // Divides `period` columns among `blocks`, in the narrowest shares of whole tiles that cover it.
  static Columns deal(std::int64_t period, std::int64_t blocks);

  int kernel() const { return kernel_; }
  // Of shared memory, in each of its blocks.
  std::int64_t weight_bytes() const;
  std::int64_t work_bytes() const;

  void load_weights(ThreadEmitter& emitter, Int weights) const;
  void multiply(ThreadEmitter& emitter, Int weights, Int work) const;

 private:
  std::int64_t sum_row_bytes() const;
  void on_own_blocks(ThreadEmitter& emitter, const std::function<void()>& body) const;
  // Maps this block's column `number` to a column of the product, and says whether that exists.
  std::pair<Int, Int> own_column(ThreadEmitter& emitter, Int number) const;
  void sum(ThreadEmitter& emitter, const Domain& points, Int first_row, Int weights,
           Int work) const;
  void run_pass(ThreadEmitter& emitter, const Domain& points, Int first_row, Int first_number,
                Int weights, Int work) const;

  int kernel_;
  ir::Value value_;
  std::int64_t first_block_;
  Columns own_;
  std::int64_t columns_;
  std::int64_t chunks_;  // Of the depth.
  // A block's columns are passes_ x warps_across_ x tiles_ tiles of eight. warps_deep_ warps share
  // the depth of each.
  std::int64_t passes_;
  std::int64_t warps_across_;
  std::int64_t tiles_;
  std::int64_t warps_deep_;
};

}  // namespace heed::backend::cuda
