// Joins clocks at barriers, releases and acquires.
#include "tests/standin/machine/ordering.h"

#include <algorithm>

namespace heed::standin {

bool Clock::covers(Stamp stamp) const {
  const std::uint32_t warp = stamp.thread() / kLanes;
  const auto entry = std::partition_point(entries.begin(), entries.end(),
                                          [&](const Entry& e) { return e.warp < warp; });
  if (entry == entries.end() || entry->warp != warp) return false;
  const bool named = (entry->lanes >> stamp.thread() % kLanes & 1) != 0;
  return stamp.time() < entry->all_before || (named && stamp.time() < entry->lanes_before);
}

SharedClock join(const SharedClock& a, const SharedClock& b) {
  if (!a || a == b) return b;
  if (!b) return a;
  auto joined = std::make_shared<Clock>();
  joined->entries.reserve(std::max(a->entries.size(), b->entries.size()));
  auto other = b->entries.begin();
  const auto end = b->entries.end();
  for (Clock::Entry entry : a->entries) {
    while (other != end && other->warp < entry.warp) joined->entries.push_back(*other++);
    if (other != end && other->warp == entry.warp) {
      entry.all_before = std::max(entry.all_before, other->all_before);
      if (entry.lanes_before <= entry.all_before) entry.lanes = 0;
      if (other->lanes_before > entry.all_before) entry.lanes |= other->lanes;
      entry.lanes_before = std::max(entry.lanes_before, other->lanes_before);
      ++other;
    }
    joined->entries.push_back(entry);
  }
  joined->entries.insert(joined->entries.end(), other, end);
  return joined;
}

void Ordering::reset(std::uint32_t first_thread) {
  *this = {};
  warp_ = first_thread / kLanes;
}

bool Ordering::follows_indirectly(Stamp stamp, std::uint32_t thread) const {
  const std::uint32_t lane = thread % kLanes;
  if (stamp.thread() / kLanes == warp_ && !lanes_.empty() &&
      stamp.time() < lanes_[lane][stamp.thread() % kLanes]) {
    return true;
  }
  return (known_ && known_->covers(stamp)) ||
         ((acquirers_ >> lane & 1) != 0 && acquired_->covers(stamp));
}

void Ordering::sync_warp(Time now) {
  block_[warp_ % kMaxWarps] = now;
  lanes_.clear();
  if (acquirers_ == 0) return;
  known_ = join(known_, acquired_);
  acquired_ = nullptr;
  acquirers_ = 0;
}

void Ordering::sync_lanes(Mask lanes, Time now) {
  lanes_.resize(kLanes);
  std::array<Time, kLanes> joined = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    if ((lanes >> lane & 1) == 0) continue;
    for (int other = 0; other < kLanes; ++other) {
      joined[other] = std::max(joined[other], lanes_[lane][other]);
    }
    joined[lane] = now;
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    if ((lanes >> lane & 1) != 0) lanes_[lane] = joined;
  }
  if ((acquirers_ & lanes) != 0) acquirers_ |= lanes;
}

void Ordering::learn(const Ordering& other) {
  for (int warp = 0; warp < kMaxWarps; ++warp) {
    block_[warp] = std::max(block_[warp], other.block_[warp]);
  }
  if (other.known_ == last_learned_) return;
  known_ = join(known_, other.known_);
  last_learned_ = other.known_;
}

void Ordering::adopt(const Ordering& barrier) {
  block_ = barrier.block_;
  known_ = barrier.known_;
}

SharedClock Ordering::snapshot(Mask lanes, Time now) const {
  Mask partners = lanes;
  for (int lane = 0; lane < lanes_.size(); ++lane) {
    for (int other = 0; other < kLanes && (lanes >> lane & 1) != 0; ++other) {
      if (lanes_[lane][other] != 0) partners |= 1U << other;
    }
  }
  auto own = std::make_shared<Clock>();
  for (std::uint32_t index = 0; index < kMaxWarps; ++index) {
    const std::uint32_t warp = warp_ / kMaxWarps * kMaxWarps + index;
    if (warp == warp_) {
      own->entries.push_back({warp, partners, block_[index], now});
    } else if (block_[index] != 0) {
      own->entries.push_back({warp, 0, block_[index], 0});
    }
  }
  const SharedClock clock = join(own, known_);
  return (acquirers_ & lanes) != 0 ? join(clock, acquired_) : clock;
}

void Ordering::acquire(Mask lanes, const SharedClock& clock) {
  if (!clock) return;
  acquired_ = join(acquired_, clock);
  acquirers_ |= lanes;
}

}  // namespace heed::standin
