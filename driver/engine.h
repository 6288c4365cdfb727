// The threads and compiler options that one command uses for all its programs.
#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>
#include "driver/compile.h"
#include "runtime/executable.h"

namespace heed::driver {

// Any thread may call it.
class Engine {
 public:
  explicit Engine(CompileOptions options, bool profile = false,
                  runtime::ThreadPool::Lender lender = {})
      : options_(std::move(options)), profile_(profile), lender_(std::move(lender)) {}

  const CompileOptions& options() const { return options_; }
  // Null for the processor.
  const runtime::cuda::Device* device() const { return find_device(options_); }

  // Its threads start when it is first wanted. It runs one program at a time.
  runtime::ThreadPool& pool() {
    const std::scoped_lock lock(mutex_);
    if (!pool_) pool_.emplace(options_.threads, lender_);
    return *pool_;
  }

  // `adjust` may change the options for this one program.
  runtime::Program build(const ir::Graph& graph,
                         const std::function<void(CompileOptions&)>& adjust = {}) {
    CompileOptions options = options_;
    if (adjust) adjust(options);
    runtime::Program program(compile(graph, options));
    const std::scoped_lock lock(mutex_);
    if (profile_)
      program.profile = profiles_.emplace_back(runtime::make_profile(program.code->plan));
    return program;
  }

  // The kernels of every program so far, the slowest first; none unless profiling.
  runtime::Profile profile() const {
    runtime::Profile kernels;
    for (const auto& program : profiles_)
      kernels.insert(kernels.end(), program->begin(), program->end());
    std::ranges::stable_sort(kernels, std::greater(), &runtime::KernelProfile::seconds);
    return kernels;
  }

 private:
  CompileOptions options_;
  bool profile_;
  runtime::ThreadPool::Lender lender_;
  std::mutex mutex_;
  std::optional<runtime::ThreadPool> pool_;
  std::vector<std::shared_ptr<runtime::Profile>> profiles_;
};

}  // namespace heed::driver
