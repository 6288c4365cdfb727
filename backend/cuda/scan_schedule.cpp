#include "backend/cuda/scan_schedule.h"

#include <algorithm>
#include <set>
#include <span>

#include "backend/cuda/generators.h"

namespace heed::backend::cuda {
namespace {

using namespace ir;

class Scheduler {
 public:
  Scheduler(const Plan& plan, int team) : plan_(plan), team_(team) {}

  ScanSchedule run(const Step& scan) {
    ScanSchedule schedule{loop(scan), team_};
    schedule.work_offset = weight_bytes_;
    schedule.lengths_offset = weight_bytes_ + work_bytes_;
    schedule.shared_bytes =
        schedule.lengths_offset + std::ssize(plan_.graph.lengths) * ScanPlace::kExamples * 4;
    return schedule;
  }

 private:
  // Each kernel goes in the first phase after all that it reads from. What a step reads from the
  // one before is behind the barrier that ends the last phase.
  LoopSchedule loop(const Step& scan) {
    LoopSchedule schedule{&scan};
    std::vector<std::vector<int>> products;
    std::map<Value, std::size_t> ready;
    std::size_t floor = 0;
    for (const Step& step : scan.body) {
      if (!step.body.empty()) {
        LoopSchedule inner = loop(step);
        schedule.phases.push_back({inner.phases[0].first_kernel, {}, {}, {std::move(inner)}});
        floor = schedule.phases.size();
        continue;
      }
      const Kernel& kernel = plan_.kernels[step.kernel];
      std::size_t phase = floor;
      for (const Value value : kernel.reads) phase = std::max(phase, ready[value]);
      for (const Value value : kernel.writes) ready[value] = phase + 1;
      if (phase == schedule.phases.size()) schedule.phases.push_back({step.kernel});
      products.resize(schedule.phases.size());
      (kernel.region.kind == Region::Kind::Product ? products[phase]
                                                   : schedule.phases[phase].row_kernels)
          .push_back(step.kernel);
    }
    for (std::size_t phase = 0; phase < products.size(); ++phase) {
      for (std::span<const int> rest = products[phase]; !rest.empty();) {
        const auto some = rest.first(std::min<std::size_t>(rest.size(), team_));
        schedule.phases[phase].sets.push_back(deal_blocks(some));
        rest = rest.subspan(some.size());
      }
    }
    return schedule;
  }

  // Each further block goes to the product whose blocks have most to do.
  ProductSet deal_blocks(std::span<const int> kernels) {
    std::vector<std::int64_t> blocks(kernels.size(), 1);
    const auto load = [&](const std::int64_t& count) {
      return ResidentProduct(plan_, kernels[&count - blocks.data()], 0, count).weight_bytes();
    };
    for (std::size_t dealt = kernels.size(); dealt < team_; ++dealt)
      ++*std::ranges::max_element(blocks, {}, load);
    ProductSet set{.offset = weight_bytes_};
    for (std::int64_t i = 0, first = 0; i < kernels.size(); first += blocks[i++]) {
      const ResidentProduct& product =
          set.products.emplace_back(plan_, kernels[i], first, blocks[i]);
      weight_bytes_ = std::max(weight_bytes_, set.offset + product.weight_bytes());
      work_bytes_ = std::max(work_bytes_, product.work_bytes());
    }
    return set;
  }

  const Plan& plan_;
  int team_;
  std::int64_t weight_bytes_ = 0;
  std::int64_t work_bytes_ = kScanThreads * kExchangeBytes;
};

bool multiplies_only_bf16(const Plan& plan, const Step& step) {
  if (!step.body.empty()) {
    return std::ranges::all_of(
        step.body, [&](const Step& inner) { return multiplies_only_bf16(plan, inner); });
  }
  const Node& first = plan.graph[plan.kernels[step.kernel].sweeps[0].items[0].value];
  return !plan.graph.is_product(first) ||
         plan.graph[first.operands[1]].type.element == Element::BF16;
}

}  // namespace

// Smaller teams meet sooner, and there are more of them, so each reads fewer examples. Four teams
// give a batch of 64 one tile of rows each; there are fewer only if the weights need the room.
std::optional<ScanSchedule> schedule_scan(const Plan& plan, const Step& scan, const Gpu& gpu) {
  if (!multiplies_only_bf16(plan, scan)) return {};
  std::set<int> teams{1};
  for (const int count : {64, 32, 16, 8, 4, 3, 2, 1})
    teams.insert(std::max(gpu.multiprocessors / count, 1));
  for (const int team : teams) {
    ScanSchedule schedule = Scheduler(plan, team).run(scan);
    if (schedule.shared_bytes <= gpu.shared_bytes &&
        (schedule.work_offset <= gpu.resident_bytes || team >= gpu.multiprocessors / 4))
      return schedule;
  }
  return {};
}

}  // namespace heed::backend::cuda
