// The bookkeeping of list scheduling: which items have all that they wait for, and which of those
// should go next.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/error.h"
#include "ir/graph.h"

namespace heed::passes {

class ReadyList {
 public:
  // A stored value, or a whole scan, which is known by its first value.
  struct Item {
    ir::Value value = 0;
    std::optional<std::size_t> scan;
    std::vector<ir::Value> waits_for;
    int urgency = 0;
    // It goes before all others if it waits for the same values as the latest item did, since those
    // are then in the cache.
    bool follows_sibling = false;
  };

  // `is_placed` says which of the values that it waits for are there already.
  template <class IsPlaced>
  void add(Item item, const IsPlaced& is_placed) {
    Entry& entry = entries_[item.value];
    for (const ir::Value x : item.waits_for) {
      if (is_placed(x)) continue;
      waiters_[x].push_back(item.value);
      ++entry.missing;
    }
    entry.item = std::move(item);
    if (entry.missing == 0) admit(entry.item);
  }

  void mark_placed(ir::Value value) {
    for (const ir::Value waiter : std::exchange(waiters_[value], {})) {
      if (Entry& entry = entries_.at(waiter); --entry.missing == 0) admit(entry.item);
    }
  }

  bool empty() const { return entries_.empty(); }
  bool is_ready_value(ir::Value value) const {
    const auto entry = entries_.find(value);
    return entry != entries_.end() && entry->second.missing == 0 && !entry->second.item.scan;
  }

  // Among the most urgent, the one that was written first.
  ir::Value best(const std::vector<ir::Value>& latest_waited_for) const {
    require(!ready_.empty(), "kernels depend on each other");
    const auto siblings = siblings_.find(latest_waited_for);
    return siblings != siblings_.end() && !siblings->second.empty() ? *siblings->second.begin()
                                                                    : ready_.begin()->second;
  }

  Item take(ir::Value value) {
    Item item = std::move(entries_.extract(value).mapped().item);
    ready_.erase({-item.urgency, value});
    if (item.follows_sibling) siblings_[item.waits_for].erase(value);
    return item;
  }

 private:
  struct Entry {
    Item item;
    int missing = 0;
  };

  void admit(const Item& item) {
    ready_.emplace(-item.urgency, item.value);
    if (item.follows_sibling) siblings_[item.waits_for].insert(item.value);
  }

  std::unordered_map<ir::Value, Entry> entries_;
  std::unordered_map<ir::Value, std::vector<ir::Value>> waiters_;
  std::set<std::pair<int, ir::Value>> ready_;
  std::map<std::vector<ir::Value>, std::set<ir::Value>> siblings_;  // By what they wait for.
};

}  // namespace heed::passes
