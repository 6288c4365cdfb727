// A map from the integers, from 0 up, to values of a graph, which is assigned a range at a time.
#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <vector>

#include "ir/graph.h"

namespace heed::ir {

class IntervalMap {
 public:
  // Gives [begin, end) to `value`, and returns the values that had parts of it. Each call adds two
  // intervals at most, so all calls together return a number of values that is linear in theirs.
  std::vector<Value> assign(std::int64_t begin, std::int64_t end, Value value) {
    std::vector<Value> replaced;
    if (begin >= end) return replaced;
    const auto first = split(begin);
    const auto last = split(end);
    for (auto interval = first; interval != last; ++interval) {
      if (interval->second != kNone) replaced.push_back(interval->second);
    }
    starts_.erase(std::next(first), last);
    first->second = value;
    return replaced;
  }

 private:
  static constexpr Value kNone = -1;

  std::map<std::int64_t, Value>::iterator split(std::int64_t at) {
    return starts_.try_emplace(at, std::prev(starts_.upper_bound(at))->second).first;
  }

  std::map<std::int64_t, Value> starts_{{0, kNone}};  // Each interval runs up to the next.
};

}  // namespace heed::ir
