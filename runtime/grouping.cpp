#include "runtime/grouping.h"

#include <algorithm>

namespace heed::runtime {

const std::vector<std::int32_t>& Grouping::run(const ir::op::Distinct& op, const View& ids,
                                               const View& distinct, ir::Frame& frame) {
  const std::int64_t batch = frame.extents[ir::kBatch];
  sorted_.clear();
  for (std::int64_t example = 0; example < batch; ++example) {
    for (std::int64_t position = 0; position < frame.lengths[op.position][example]; ++position) {
      const std::uint64_t id = *ids.at<std::uint32_t>({example, position});
      sorted_.push_back(id << 32U | (position * batch + example));
    }
  }
  std::ranges::sort(sorted_);

  group_of_.resize(frame.extents[op.position] * batch);
  lengths_.assign(batch, 0);
  starts_.clear();
  members_.clear();
  for (std::size_t i = 0; i < sorted_.size(); ++i) {
    if (i == 0 || sorted_[i] >> 32U != sorted_[i - 1] >> 32U) {
      const std::int64_t example = std::ssize(starts_) % batch;
      *distinct.at<std::uint32_t>({example, lengths_[example]++}) = sorted_[i] >> 32U;
      starts_.push_back(static_cast<std::int32_t>(i));
    }
    members_.push_back(static_cast<std::int32_t>(sorted_[i]));
    group_of_[members_.back()] = static_cast<std::int32_t>(starts_.size()) - 1;
  }
  starts_.push_back(static_cast<std::int32_t>(sorted_.size()));
  frame.groups[op.token] = {group_of_.data(), starts_.data(), members_.data()};
  frame.lengths[op.token] = lengths_.data();
  return lengths_;
}

}  // namespace heed::runtime
