// Decides how a whole scan runs as one launch: which kernels need no barrier between them, how many
// blocks form a team, and which of them keep which weights.
#pragma once

#include <optional>

#include "backend/cuda/cuda.h"
#include "backend/cuda/resident_product.h"

namespace heed::backend::cuda {

// Products that run side by side on different blocks, so their weights can all lie at one offset in
// shared memory.
struct ProductSet {
  std::vector<ResidentProduct> products;
  std::int64_t offset = 0;
};

struct LoopSchedule;

// Kernels that do not read each other, or else an inner loop.
struct Phase {
  int first_kernel = 0;
  std::vector<ProductSet> sets;
  std::vector<int> row_kernels;
  std::vector<LoopSchedule> inner;
  // Whether the barrier after it is for the whole team, rather than for each block alone.
  bool team_meets = true;
};

struct LoopSchedule {
  const ir::Step* loop = nullptr;
  std::vector<Phase> phases;
};

struct ScanSchedule {
  LoopSchedule outer;
  int team = 1;
  std::map<int, Columns> columns;  // For the kernels that are dealt to all the blocks by column.
  // Shared memory holds the weights, then work space, then the examples' lengths.
  std::int64_t work_offset = 0;
  std::int64_t lengths_offset = 0;
  std::int64_t shared_bytes = 0;
};

// Nothing if the weights do not fit, or are not bf16.
std::optional<ScanSchedule> schedule_scan(const ir::Plan& plan, const ir::Step& scan,
                                          const Gpu& gpu);

}  // namespace heed::backend::cuda
