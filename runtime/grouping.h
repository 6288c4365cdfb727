// Runs op::Distinct, the one operator that decides how many rows others have.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/compiled.h"
#include "runtime/executable.h"

namespace heed::runtime {

class Grouping {
 public:
  // Writes the distinct `ids` in ascending order, dealt round the examples, and points the frame at
  // the groups and at how many each example got, which is returned too.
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
