// Compares the footprints of a graph's nodes, page by page.
#include "tests/standin/machine/graph_races.h"

#include <algorithm>
#include <bit>
#include <cinttypes>

#include "tests/standin/machine/fault.h"

namespace heed::standin {
namespace {

struct Clash {
  int byte = -1;
  int earlier_way = 0;
  int later_way = 0;
};

Clash find_clash(const Footprint& earlier, const Footprint& later) {
  for (int a = 0; a < Footprint::kWays; ++a) {
    if ((earlier.ways >> a & 1) == 0) continue;
    for (int b = 0; b < Footprint::kWays; ++b) {
      const bool conflict = ((a | b) & Footprint::kWrite) != 0 && (a & b & Footprint::kStrong) == 0;
      if (!conflict || (later.ways >> b & 1) == 0) continue;
      for (int word = 0; word < kPageSize / 64; ++word) {
        const std::uint64_t both = earlier.bytes[a][word] & later.bytes[b][word];
        if (both != 0) return {word * 64 + std::countr_zero(both), a, b};
      }
    }
  }
  return {};
}

const char* verb(int way) { return (way & Footprint::kWrite) != 0 ? "writes" : "reads"; }

}  // namespace

GraphRaces::~GraphRaces() {
  for (const Touched& touched : touched_) touched.region->pages[touched.page].footprints.clear();
}

void GraphRaces::begin_node(const std::string& name, const std::vector<bool>& ancestors) {
  names_.push_back(&name);
  ancestors_ = &ancestors;
  first_of_node_ = touched_.size();
}

void GraphRaces::touch(Region& region, std::size_t offset, std::size_t count, int way) {
  const int node = static_cast<int>(names_.size()) - 1;
  while (count > 0) {
    std::vector<Footprint>& footprints = region.page(offset).footprints;
    if (footprints.empty() || footprints.back().node != node) {
      footprints.emplace_back().node = node;
      touched_.push_back({&region, offset / kPageSize});
    }
    const std::size_t within = std::min(count, kPageSize - offset % kPageSize);
    footprints.back().mark(way, offset % kPageSize, within);
    offset += within;
    count -= within;
  }
}

void GraphRaces::end_node() {
  for (std::size_t i = first_of_node_; i < touched_.size(); ++i) {
    const auto [region, page] = touched_[i];
    const Footprint& later = region->pages[page].footprints.back();
    for (const Footprint& earlier : region->pages[page].footprints) {
      if (&earlier == &later || (*ancestors_)[earlier.node]) continue;
      const Clash clash = find_clash(earlier, later);
      if (clash.byte < 0) continue;
      fault(ERROR_LAUNCH_FAILED,
            "race between graph nodes with no path between them: node %d (%s) %s and node %d (%s) "
            "%s offset %zu of the %zu bytes at 0x%" PRIx64,
            earlier.node, names_[earlier.node]->c_str(), verb(clash.earlier_way), later.node,
            names_[later.node]->c_str(), verb(clash.later_way), page * kPageSize + clash.byte,
            region->size, region->base);
    }
  }
}

}  // namespace heed::standin
