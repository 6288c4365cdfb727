// Happens-before within a launch: which accesses of other threads each lane of a warp has been
// ordered after. It is kept by warp, for speed. Where lanes differ in more than one way they are
// given each other's knowledge, which can hide a race but cannot invent one.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "tests/standin/machine/kernel.h"
#include "tests/standin/machine/memory.h"

namespace heed::standin {

inline constexpr int kMaxWarps = 32;

// A vector clock, with an entry for each warp that it knows of.
struct Clock {
  struct Entry {
    std::uint32_t warp;  // A stamp's thread, over kLanes.
    Mask lanes;
    Time all_before;    // What any lane did before this time is known.
    Time lanes_before;  // And so is what `lanes` did before this one.
  };
  std::vector<Entry> entries;  // Sorted by warp.

  bool covers(Stamp stamp) const;
};

// Clocks never change, so that warps share them. Null knows nothing.
using SharedClock = std::shared_ptr<const Clock>;
SharedClock join(const SharedClock& a, const SharedClock& b);

class Ordering {
 public:
  void reset(std::uint32_t first_thread);

  // Whether an access of this launch happens before what `thread`, of this warp, does now.
  bool follows(Stamp stamp, std::uint32_t thread) const {
    const std::uint32_t other = stamp.thread();
    if ((other ^ thread) < kMaxWarps * kLanes) {
      if (other == thread || stamp.time() < block_[other / kLanes % kMaxWarps]) return true;
    }
    return follows_indirectly(stamp, thread);
  }

  // bar.warp.sync, for all of the lanes that live or for some.
  void sync_warp(Time now);
  void sync_lanes(Mask lanes, Time now);
  // A barrier's ordering learns from each warp that arrives, and those that wait then adopt it.
  void learn(const Ordering& other);
  void adopt(const Ordering& barrier);

  // What a release by these lanes passes on.
  SharedClock snapshot(Mask lanes, Time now) const;
  void acquire(Mask lanes, const SharedClock& clock);

  // A relaxed load acquires `observed` at the next fence, and a relaxed store releases what the
  // last fence saw. The second of each pair is for fences that reach beyond the block.
  SharedClock observed[2];
  SharedClock fenced[2];

 private:
  bool follows_indirectly(Stamp stamp, std::uint32_t thread) const;

  std::uint32_t warp_ = 0;
  std::array<Time, kMaxWarps> block_ = {};  // From barriers, for the warps of this block.
  SharedClock known_;                       // From acquires, to all lanes.
  SharedClock acquired_;                    // The same, to `acquirers_` only.
  Mask acquirers_ = 0;
  SharedClock last_learned_;  // Most warps bring the same clock, which needs joining only once.
  std::vector<std::array<Time, kLanes>> lanes_;  // Empty, unless only some lanes have synchronised.
};

}  // namespace heed::standin
