// The threads and compiler options that one command uses for all its programs.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "driver/compile.h"
#include "runtime/executable.h"
#include "runtime/thread_pool.h"

namespace heed::runtime {

class Engine {
 public:
  explicit Engine(CompileOptions options, bool profile = false, ThreadPool::Lender lender = {})
      : pool_(options.threads, std::move(lender)),
        options_(std::move(options)),
        profile_(profile) {}

  ThreadPool& pool() { return pool_; }
  const CompileOptions& options() const { return options_; }

  // Null for the processor.
  const cuda::Device* device() const { return find_device(options_); }

  // `adjust` may change the options for this one program.
  Executable build(const ir::Graph& graph,
                   const std::function<void(CompileOptions&)>& adjust = {}) {
    CompileOptions options = options_;
    if (adjust) adjust(options);
    Executable executable(compile(graph, options), pool_);
    const std::scoped_lock lock(mutex_);
    if (profile_) profiles_.push_back(executable.start_profile());
    return executable;
  }

  // The kernels of every program so far, the slowest first; none unless profiling.
  std::vector<KernelProfile> profile() const {
    std::vector<KernelProfile> kernels;
    for (const auto& program : profiles_)
      kernels.insert(kernels.end(), program->begin(), program->end());
    std::ranges::stable_sort(kernels, std::greater(), &KernelProfile::seconds);
    return kernels;
  }

 private:
  ThreadPool pool_;
  CompileOptions options_;
  bool profile_;
  std::mutex mutex_;  // Programs may be built at the same time.
  std::vector<std::shared_ptr<const std::vector<KernelProfile>>> profiles_;
};

}  // namespace heed::runtime
