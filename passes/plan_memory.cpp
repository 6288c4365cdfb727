// Gives each stored value the least memory that its readers allow: a register, one row of scratch,
// one or two steps of a loop, or all of it.
#include <algorithm>

#include "passes/plan.h"
#include "passes/storage.h"

namespace heed::passes {
namespace {

using namespace ir;

class MemoryPlanner {
 public:
  MemoryPlanner(Plan& plan, bool in_place)
      : plan_(plan),
        in_place_(in_place),
        graph_(plan.graph),
        scans_(graph_.scans()),
        is_output_(graph_.output_values()),
        uses_(graph_.size()),
        home_(graph_.size()) {}

  void run() {
    find_uses();
    for (Value value = 0; value < graph_.size(); ++value) {
      if (graph_[value].is<op::Input, op::Parameter>()) {
        const Rows rows = graph_[value].type.rows;
        add(value,
            {rows.empty() || in_place_ ? Buffer::Space::External : Buffer::Space::Arena, rows});
      } else if (graph_[value].stored && !stays_in_register(value)) {
        add(value, buffer_for(value));
        plan_.kernels[home_[value].kernel].writes.push_back(value);
      }
    }
    for (const auto& [value, buffer] : plan_.buffers) {
      for (const Use& use : uses_[value]) {
        std::vector<Value>& reads = plan_.kernels[use.place.kernel].reads;
        const bool own = graph_[value].stored && use.place.kernel == home_[value].kernel &&
                         use.read.stays_in_row();
        if (!own && (reads.empty() || reads.back() != value)) reads.push_back(value);
      }
    }
  }

 private:
  struct Place {
    int kernel = 0;
    int nest = 0;
    bool operator==(const Place&) const = default;
  };
  struct Use {
    Place place;
    Read read;
  };

  void find_uses() {
    for (int kernel = 0; kernel < plan_.kernels.size(); ++kernel) {
      const std::vector<LoopNest>& nests = plan_.kernels[kernel].nests;
      for (int nest = 0; nest < nests.size(); ++nest) {
        for (const auto& [value, part] : nests[nest].items) {
          home_[value] = {kernel, nest};
          for (const Read& read :
               part < 0 ? reads_of(graph_, value) : reads_of(graph_, value, part)) {
            uses_[read.source].push_back({{kernel, nest}, read});
          }
        }
      }
    }
  }

  const Region& region_of(const Place& place) const { return plan_.kernels[place.kernel].region; }

  bool stays_in_register(Value value) const {
    return !is_output_[value] && std::ranges::all_of(uses_[value], [&](const Use& use) {
      return use.place == home_[value] && use.read.in_place;
    });
  }

  Buffer buffer_for(Value value) const {
    const Rows rows = graph_[value].type.rows;
    const Kernel& kernel = plan_.kernels[home_[value].kernel];
    const std::vector<Use>& uses = uses_[value];
    if ((rows.empty() || in_place_) && is_output_[value]) return {Buffer::Space::External, rows};
    if (std::ranges::binary_search(plan_.prepare, home_[value].kernel, {}, &Step::kernel))
      return {Buffer::Space::Prepared};
    if (!is_output_[value] && !kernel.region.rows.empty() &&
        std::ranges::all_of(uses, [&](const Use& use) {
          return use.place.kernel == home_[value].kernel && use.read.stays_in_row();
        })) {
      return {Buffer::Space::Scratch, rows - kernel.region.rows - kernel.bound};
    }

    Buffer buffer{Buffer::Space::Arena, rows};
    for (const Region& scan : scans_) {
      if (!scan.contains(value)) continue;
      bool local = !is_output_[value] || scan.rows.list()[0] == graph_.stepped;
      bool carried = false;
      for (const Use& use : uses) {
        local &= scan.contains(region_of(use.place).begin) && use.read.moved.empty() &&
                 scan.rows.covers(use.read.shifted);
        carried |= !use.read.shifted.empty();
      }
      if (local && carried) buffer.ring |= scan.rows;
      if (local && !carried) buffer.rows = buffer.rows - scan.rows;
    }
    return buffer;
  }

  void add(Value value, Buffer buffer) { plan_.buffers[value] = std::move(buffer); }

  Plan& plan_;
  bool in_place_;
  const Graph& graph_;
  std::vector<Region> scans_;
  std::vector<bool> is_output_;
  std::vector<std::vector<Use>> uses_;
  std::vector<Place> home_;
};

}  // namespace

void plan_memory(Plan& plan, bool in_place) { MemoryPlanner(plan, in_place).run(); }

}  // namespace heed::passes
