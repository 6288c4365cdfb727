// Runs op::Distinct, the one operator that decides how many rows others have.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/compiled.h"
#include "runtime/executable.h"

namespace heed::runtime {

class Grouping {
 public:
  // Writes the distinct `ids` to `distinct` in ascending order, spread round-robin over the batch's
  // examples. Points the frame at each id's group of points, and at the number of ids that each
  // example received, and returns those numbers.
  const std::vector<std::int32_t>& run(const ir::op::Distinct& op, const View& ids,
                                       const View& distinct, ir::Frame& frame);

 private:
  std::vector<std::uint64_t> sorted_;  // An id, then a point.
  std::vector<std::int32_t> group_of_;
  std::vector<std::int32_t> starts_;
  std::vector<std::int32_t> members_;
  std::vector<std::int32_t> lengths_;
};

}  // namespace heed::runtime
