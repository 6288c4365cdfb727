// Lists the rows of a kernel that are not padding, so that padding costs no arithmetic, and cuts
// the list into tasks.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/compiled.h"

namespace heed::runtime {

class RowList {
 public:
  // `bound` are the indices of the loops around the kernel.
  RowList(const ir::Graph& graph, const ir::Grid& grid, ir::Rows bound);

  bool same_rows(const RowList& other) const {
    return order_ == other.order_ && bound_ == other.bound_;
  }
  // For when lengths have changed.
  void forget() { fresh_ = false; }
  // Sets the frame's points, for its lengths and positions.
  void publish(ir::Frame& frame);

 private:
  void extend(const ir::Frame& frame, std::size_t depth);

  const ir::Graph* graph_;
  std::vector<ir::IndexId> order_;
  std::vector<ir::IndexId> bound_;
  std::vector<ir::IndexId> ragged_;  // All of those but the batch.
  bool fresh_ = false;
  std::vector<std::int32_t> at_;  // By index.
  std::vector<std::int32_t> points_;
};

// Sets the frame's points_per_task or its parts, and returns the number of tasks.
std::int64_t cut_into_tasks(const ir::Grid& grid, int threads, ir::Frame& frame);

}  // namespace heed::runtime
