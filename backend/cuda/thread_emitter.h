// The expression emitter for a GPU. It takes addresses, lengths and positions from a launch's
// arguments.
#pragma once

#include "backend/cuda/thread_code.h"
#include "backend/emitter.h"

namespace heed::backend::cuda {

// Where a kernel stands, when it is one of the many in a whole scan's launch.
struct ScanPlace {
  // The most examples that a team takes through a scan together.
  static constexpr std::int64_t kExamples = 256;

  Point positions;
  Int first_example;
  Int examples;
  // The examples' lengths, in shared memory as [length][example % kExamples]. A barrier between
  // blocks empties the L1 cache, so in global memory each read would cost a trip to the L2.
  Int lengths;
  Int rank;  // Of the block in its team.
  int team = 1;
};

class ThreadEmitter final : public Emitter {
 public:
  ThreadEmitter(ThreadCode& code, const ir::Plan& plan, const ir::Kernel& kernel,
                const ScanPlace* scan = nullptr)
      : Emitter(code, plan, kernel), thread_code_(code), scan_(scan) {}

  ThreadCode& threads() const { return thread_code_; }
  const ScanPlace* scan() const { return scan_; }
  // The positions of the loops around the kernel.
  Point origin();
  void set_scratch(Int address) { scratch_ = address; }

  Int base_address(ir::Value value) override;
  Int length(ir::IndexId index, const Point& point) override;

 private:
  Int once(std::size_t offset, bool is_address) override;
  Int from_table(ir::Value value, std::size_t offset) override;
  Int position(ir::IndexId index) override;
  Int given_stride(ir::Value value, ir::IndexId index) override;
  Int control(std::size_t offset);

  ThreadCode& thread_code_;
  const ScanPlace* scan_;
  Int scratch_;
  std::map<std::size_t, Int> controls_;
};

}  // namespace heed::backend::cuda
