// Runs a whole scan in one persistent kernel. Examples are independent within a scan, so each team
// of blocks takes its share of the batch through every step, and waits only for its own blocks.
#include "backend/cuda/generators.h"
#include "backend/cuda/instructions.h"
#include "backend/cuda/scan_schedule.h"

namespace heed::backend::cuda {
namespace {

using namespace ir;
using Kind = gpu::Argument::Kind;

class ScanGenerator {
 public:
  ScanGenerator(ThreadCode& code, const Plan& plan, const ScanSchedule& schedule)
      : code_(code), plan_(plan), schedule_(schedule) {}

  void run() {
    gpu::Launch& launch = code_.launch();
    launch.threads = kScanThreads;
    launch.team = schedule_.team;
    launch.shared_bytes = schedule_.shared_bytes;
    const auto [team, rank] = code_.divide(code_.block(), schedule_.team);
    place_ = {
        .lengths = code_.shared(schedule_.lengths_offset), .rank = rank, .team = schedule_.team};
    counter_ = code_.argument({Kind::Barriers}, true) + team * gpu::kBarrierBytes;
    // Reads the barrier's initial state. This is no race: the counter's top bit cannot flip until
    // this block has arrived (see `team_barrier`).
    if (schedule_.team > 1) sense_ = code_.variable(poll());
    clock_ = code_.variable(clock());
    load_weights(schedule_.outer);

    ThreadEmitter e(code_, plan_, first_kernel(schedule_.outer));
    const Int teams = code_.divide(code_.blocks(), schedule_.team).first;
    const Int each = code_.divide(e.extent(kBatch) + teams - 1, teams).first;
    const Int end = min(team * each + each, e.extent(kBatch));
    code_.loop(team * each, end, ScanPlace::kExamples, [&](Int first) {
      place_.first_example = first;
      place_.examples = min(end - first, ScanPlace::kExamples);
      load_lengths(e);
      block_barrier(code_);
      emit_loop(schedule_.outer);
    });
  }

 private:
  const Kernel& first_kernel(const LoopSchedule& loop) const {
    return plan_.kernels[loop.phases[0].first_kernel];
  }
  ThreadEmitter emitter(int kernel) { return {code_, plan_, plan_.kernels[kernel], &place_}; }

  void load_weights(const LoopSchedule& loop) {
    for (const Phase& phase : loop.phases) {
      for (const LoopSchedule& inner : phase.inner) load_weights(inner);
      for (const ProductSet& set : phase.sets) {
        for (const ResidentProduct& product : set.products) {
          ThreadEmitter e = emitter(product.kernel());
          product.load_weights(e, code_.shared(set.offset));
        }
      }
    }
  }

  void load_lengths(ThreadEmitter& e) {
    const Int thread = code_.thread();
    code_.when(thread < place_.examples, [&] {
      const Int example = place_.first_example + thread;
      std::set<int> loaded;
      for (IndexId index = 1; index < plan_.graph.indices.size(); ++index) {
        const Index& own = plan_.graph.indices[index];
        if (own.parent || !loaded.insert(own.length).second) continue;
        const Int entry =
            (example & (ScanPlace::kExamples - 1)) + own.length * ScanPlace::kExamples;
        code_.store(place_.lengths + entry * 4, code_.as_id(e.length(index, {{kBatch, example}})),
                    kUntagged);
      }
    });
  }

  // How far the index runs in the longest of the team's examples.
  Int steps(const LoopSchedule& loop) {
    ThreadEmitter e = emitter(loop.phases[0].first_kernel);
    const Variable longest = code_.variable(code_.as_id(code_.integer(0)));
    Point point = e.origin();
    code_.repeat(code_.integer(0), place_.examples, 1, [&](Int example) {
      point[kBatch] = place_.first_example + example;
      const Int length = e.length(loop.loop->index, point);
      const Int so_far = code_.from_id(longest.get());
      longest.set(code_.as_id(code_.select(so_far < length, length, so_far)));
    });
    return code_.from_id(longest.get());
  }

  void emit_loop(const LoopSchedule& loop) {
    const Int count = steps(loop);
    code_.repeat(code_.integer(0), count, 1, [&](Int step) {
      place_.positions[loop.loop->index] = loop.loop->reverse ? count - 1 - step : step;
      for (const Phase& phase : loop.phases) {
        phase.inner.empty() ? emit_phase(phase) : emit_loop(phase.inner[0]);
      }
    });
    place_.positions.erase(loop.loop->index);
    if (&loop != &schedule_.outer && !loop.phases.back().team_meets) team_barrier();
  }

  // A phase's kernels reuse one work space in shared memory, so a block barrier separates them.
  void emit_phase(const Phase& phase) {
    const Int work = code_.shared(schedule_.work_offset);
    std::vector<gpu::Launch::Part>& parts = code_.launch().parts;
    const std::size_t parts_before = parts.size();
    for (const ProductSet& set : phase.sets) {
      if (parts.size() > parts_before) block_barrier(code_);
      for (const ResidentProduct& product : set.products) {
        ThreadEmitter e = emitter(product.kernel());
        product.multiply(e, code_.shared(set.offset), work);
        parts.push_back({product.kernel()});
      }
    }
    for (const int kernel : phase.row_kernels) {
      if (parts.size() > parts_before) block_barrier(code_);
      ThreadEmitter e = emitter(kernel);
      if (schedule_.columns.contains(kernel)) {
        emit_columns(e, schedule_.columns.at(kernel));
        parts.push_back({kernel});
        continue;
      }
      parts.push_back({kernel, emit_rows(e, work, block_scratch(code_, schedule_.shared_bytes))});
    }
    phase.team_meets ? team_barrier() : block_barrier(code_);
    count_cycles(phase.first_kernel);
  }

  // An elementwise kernel, on this block's columns of all the team's examples.
  void emit_columns(ThreadEmitter& e, const Columns& own) {
    // Wide enough that 32 examples take one round of the threads.
    const int width = vector_width(own.period, own.width * 32 / kScanThreads);
    const Domain domain(e, e.origin(), {kBatch}, {own.width}, 0, width);
    code_.loop(code_.thread(), domain.size(), kScanThreads, [&](Int number) {
      Item item = domain.item(number, true);
      Int& feature = item.access.features[0].base;
      feature = place_.rank * own.width + feature;
      code_.when(item.real & (feature < own.period),
                 [&] { code_.storing_last([&] { e.run(e.kernel().nests[0], item.access); }); });
    });
  }

  Lanes poll() {
    return code_.ptx("ld.acquire.gpu.global.u32 $0, [$1];", "=r,l,~{memory}",
                     {code_.operand(counter_)})[0];
  }

  // Each block adds to a counter, and the amounts total 2^31. So the last to arrive flips its top
  // bit, which releases the others, and the lower bits are as they were: it never needs resetting.
  void team_barrier() {
    block_barrier(code_);
    if (schedule_.team == 1) return;
    code_.when(equal(code_.thread(), 0), [&] {
      const Int share = code_.select(equal(place_.rank, 0),
                                     code_.integer((std::int64_t{1} << 31) - (schedule_.team - 1)),
                                     code_.integer(1));
      code_.ptx("red.release.gpu.global.add.u32 [$0], $1;", "l,r,~{memory}",
                {code_.operand(counter_), code_.operand(share)});
      const Int before = code_.from_id(sense_.get());
      code_.repeat_until([&] { return (code_.from_id(poll()) ^ before) < 0; });
      sense_.set(code_.as_id(before ^ -1));
    });
    block_barrier(code_);
  }

  Lanes clock() { return code_.ptx("mov.u32 $0, %clock;", "=r")[0]; }

  // For profiling: charges the cycles since the last call to `kernel`. CUDA's events could time
  // only the whole launch.
  void count_cycles(int kernel) {
    const Int clocks = code_.argument({Kind::Clocks}, false);
    code_.when((equal(clocks, 0) ^ 1) & equal(code_.block() + code_.thread(), 0), [&] {
      const Lanes now = clock();
      const Int cycles = (code_.from_id(now) - code_.from_id(clock_.get())) & 0xFFFFFFFFU;
      code_.ptx("red.global.add.u64 [$0], $1;", "l,l,~{memory}",
                {code_.operand(clocks + std::int64_t{8} * kernel), code_.operand(cycles)});
      clock_.set(now);
    });
  }

  ThreadCode& code_;
  const Plan& plan_;
  const ScanSchedule& schedule_;
  ScanPlace place_;
  Int counter_;
  Variable sense_;
  Variable clock_;
};

}  // namespace

bool fits_on_chip(const Plan& plan, const Step& scan, const Gpu& gpu) {
  return schedule_scan(plan, scan, gpu).has_value();
}

void generate_scan(ThreadCode& code, const Plan& plan, const Step& scan, const Gpu& gpu) {
  ScanGenerator(code, plan, schedule_scan(plan, scan, gpu).value()).run();
}

}  // namespace heed::backend::cuda
