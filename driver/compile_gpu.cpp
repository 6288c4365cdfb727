#include "driver/compile_gpu.h"

#include "runtime/cuda/loaded.h"

namespace heed::driver {

backend::cuda::Gpu describe(const runtime::cuda::Device& device) {
  return {device.architecture, device.multiprocessors, device.shared_bytes};
}

std::shared_ptr<const ir::Compiled> compile_for_gpu(const ir::Graph& graph,
                                                    const CompileOptions& options,
                                                    const backend::cuda::Gpu& gpu) {
  const auto compiled = std::make_shared<ir::Compiled>(ir::Compiled{make_plan(graph, options)});
  compiled->device = std::make_shared<runtime::cuda::LoadedProgram>(
      *find_device(options),
      backend::cuda::generate(compiled->plan, gpu, {runtime::available_cores(), options.cache}));
  return compiled;
}

}  // namespace heed::driver
