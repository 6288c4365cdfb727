#include "driver/compile.h"

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "backend/backend.h"
#include "driver/compile_gpu.h"
#include "driver/gpu_check.h"
#include "ir/amx_grant.h"
#include "ir/error.h"
#include "passes/pipeline.h"
#include "passes/plan.h"
#include "runtime/thread_pool.h"

namespace heed::driver {

CompileOptions usual_options() {
  return {.cache = backend::default_cache_folder(), .threads = runtime::available_cores()};
}

backend::Target find_target(const CompileOptions& options) {
  const backend::Target target = backend::find_target(options.cpu);
  // Linux may refuse AMX to a process. Code for another processor is only printed.
  const bool refused = target.amx && options.precision != Precision::F32 &&
                       target.missing.empty() && !ir::request_amx();
  return refused ? backend::without_amx(target) : target;
}

CompileOptions resolved(CompileOptions options) {
  if (options.gradients && options.precision == Precision::Int8)
    throw UserError("int8 is for using a trained model; gradients need auto, f32 or bf16");
  if (options.gpu && !options.cpu.empty())
    throw UserError("--cpu names a processor, and does not go with --device cuda");
  if (options.gpu && options.precision == Precision::Int8)
    throw UserError("int8 is for processors; --device cuda takes auto, f32 or bf16");
  options.target = options.gpu ? ir::TargetInfo{.gpu = true, .native_bf16 = true}
                               : ir::TargetInfo(find_target(options));
  return options;
}

const runtime::cuda::Device* find_device(const CompileOptions& options) {
  return options.gpu ? &runtime::cuda::Device::open(*options.gpu) : nullptr;
}

ir::Plan make_plan(const ir::Graph& graph, const CompileOptions& options) {
  const CompileOptions whole = resolved(options);
  return passes::make_plan(passes::optimise(graph, whole), whole);
}

std::shared_ptr<const ir::Compiled> compile(const ir::Graph& graph, const CompileOptions& options) {
  const CompileNotice notice(options);
  if (const runtime::cuda::Device* device = find_device(options)) {
    std::shared_ptr<const ir::Compiled> compiled =
        compile_for_gpu(graph, options, describe(*device));
    if (options.check_gpu) check_against_processor(compiled, graph, options);
    return compiled;
  }
  return backend::compile(make_plan(graph, options), find_target(options), options.cache,
                          runtime::available_cores());
}

CompileNotice::CompileNotice(const CompileOptions& options) {
  if (!options.announce) return;
  timer_ = std::jthread([](const std::stop_token& done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, done, std::chrono::seconds(1),
                                           [] { return false; });
    // It first clears the line, where a progress bar may stand.
    if (!done.stop_requested()) std::fputs("\r\033[Kcompiling...\n", stderr);
  });
}

}  // namespace heed::driver
