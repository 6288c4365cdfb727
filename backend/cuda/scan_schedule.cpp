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
    ScanSchedule schedule{loop(scan), team_, columns_};
    schedule.work_offset = weight_bytes_;
    schedule.lengths_offset = weight_bytes_ + work_bytes_;
    schedule.shared_bytes =
        schedule.lengths_offset + std::ssize(plan_.graph.lengths) * ScanPlace::kExamples * 4;
    return schedule;
  }

 private:
  // Each kernel goes in the earliest phase that follows all the kernels whose results it reads. The
  // barrier after the last phase covers what a step reads from the step before.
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
    products.resize(schedule.phases.size());
    for (const Phase& phase : schedule.phases) {
      for (const int kernel : phase.row_kernels) {
        // Narrower shares would leave most blocks idle.
        const std::int64_t size = elementwise_size(plan_, plan_.kernels[kernel]);
        if (team_ > 1 && size / 4 >= team_) columns_[kernel] = ResidentProduct::deal(size, team_);
      }
    }
    for (std::size_t phase = 0; phase < products.size(); ++phase) {
      if (products[phase].size() == 1)
        match_columns(products[phase][0], schedule.phases[(phase + 1) % products.size()]);
      for (std::span<const int> rest = products[phase]; !rest.empty();) {
        const auto some = rest.first(std::min<std::size_t>(rest.size(), team_));
        schedule.phases[phase].sets.push_back(deal_blocks(some));
        rest = rest.subspan(some.size());
      }
    }
    drop_meetings(schedule.phases);
    return schedule;
  }

  std::int64_t size_of(int product) const {
    return nest_shape(plan_.graph, plan_.kernels[product].nests[0])[0];
  }

  // If it can, divides a product's columns among the blocks as the next phase's elementwise kernel
  // does, so that each block reads only what it wrote.
  void match_columns(int product, const Phase& next) {
    if (plan_.kernels[product].region.rows != Rows{kBatch}) return;
    for (const int kernel : next.row_kernels) {
      if (columns_.contains(kernel) && size_of(product) % columns_[kernel].period == 0)
        columns_[product] = columns_[kernel];
    }
  }

  // Whether each block touches the same part of the value in both kernels, and no other block does.
  bool is_private(Value value, int first, int second) const {
    return columns_.contains(first) && columns_.contains(second) &&
           columns_.at(first) == columns_.at(second) &&
           std::ranges::all_of(std::array{first, second}, [&](int kernel) {
             return keeps_columns(plan_.graph, plan_.kernels[kernel], value,
                                  columns_.at(kernel).period);
           });
  }

  // Whether one block may begin the second kernel while another is still in the first.
  bool may_overlap(int first, int second) const {
    const Kernel& a = plan_.kernels[first];
    const Kernel& b = plan_.kernels[second];
    const auto is_safe_read = [&](Value value) {
      return std::ranges::count(a.writes, value) == 0 || is_private(value, first, second);
    };
    const auto is_safe_write = [&](Value value) {
      const Buffer& buffer = plan_.buffers.at(value);
      const bool overwrites = !(buffer.rows - buffer.ring).covers(b.bound);
      return !overwrites || std::ranges::count(a.reads, value) == 0 ||
             is_private(value, first, second);
    };
    return std::ranges::all_of(b.reads, is_safe_read) &&
           std::ranges::all_of(b.writes, is_safe_write);
  }

  static std::vector<int> kernels_in(const Phase& phase) {
    std::vector<int> kernels = phase.row_kernels;
    for (const ProductSet& set : phase.sets) {
      for (const ResidentProduct& product : set.products) kernels.push_back(product.kernel());
    }
    return kernels;
  }

  // Removes the team barriers that no dependence needs, but keeps at least one. The phases form a
  // ring, since the last is followed by the next step's first.
  void drop_meetings(std::vector<Phase>& phases) const {
    const std::size_t count = phases.size();
    if (std::ranges::any_of(phases, [](const Phase& phase) { return !phase.inner.empty(); }))
      return;
    for (std::size_t i = 0; i < count && std::ranges::count(phases, true, &Phase::team_meets) > 1;
         ++i) {
      std::vector<int> before;
      std::vector<int> after;
      for (std::size_t at = i; at == i || !phases[at].team_meets; at = (at + count - 1) % count)
        std::ranges::copy(kernels_in(phases[at]), std::back_inserter(before));
      for (std::size_t at = i; at == i || !phases[at].team_meets; at = (at + 1) % count)
        std::ranges::copy(kernels_in(phases[(at + 1) % count]), std::back_inserter(after));
      phases[i].team_meets = !std::ranges::all_of(before, [&](int first) {
        return std::ranges::all_of(after, [&](int second) { return may_overlap(first, second); });
      });
    }
  }

  ResidentProduct resident(int kernel, std::int64_t first_block, std::int64_t blocks) const {
    return {plan_, kernel, first_block,
            columns_.contains(kernel) ? columns_.at(kernel)
                                      : ResidentProduct::deal(size_of(kernel), blocks)};
  }

  // Gives each product one block, and then each further block to the product whose blocks hold the
  // most weights.
  ProductSet deal_blocks(std::span<const int> kernels) {
    std::vector<std::int64_t> blocks(kernels.size(), 1);
    const auto load = [&](const std::int64_t& count) {
      return resident(kernels[&count - blocks.data()], 0, count).weight_bytes();
    };
    for (std::size_t dealt = kernels.size(); dealt < team_; ++dealt)
      ++*std::ranges::max_element(blocks, {}, load);
    ProductSet set{.offset = weight_bytes_};
    for (std::int64_t i = 0, first = 0; i < kernels.size(); first += blocks[i++]) {
      const ResidentProduct& product =
          set.products.emplace_back(resident(kernels[i], first, blocks[i]));
      weight_bytes_ = std::max(weight_bytes_, set.offset + product.weight_bytes());
      work_bytes_ = std::max(work_bytes_, product.work_bytes());
    }
    return set;
  }

  const Plan& plan_;
  int team_;
  std::map<int, Columns> columns_;
  std::int64_t weight_bytes_ = 0;
  std::int64_t work_bytes_ = kScanThreads * kExchangeBytes;
};

bool multiplies_only_bf16(const Plan& plan, const Step& step) {
  if (!step.body.empty()) {
    return std::ranges::all_of(
        step.body, [&](const Step& inner) { return multiplies_only_bf16(plan, inner); });
  }
  const Node& first = plan.graph[plan.kernels[step.kernel].first()];
  return !plan.graph.is_product(first) ||
         plan.graph[first.operands[1]].type.element == Element::BF16;
}

}  // namespace

// Takes the smallest team that suits the weights: its barriers are quicker, and with more teams
// each has fewer examples. Four teams give a batch of 64 one tile of 16 rows each, so there are
// fewer than four only if the weights would not otherwise fit.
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
