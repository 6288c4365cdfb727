// Joins the passes to the GPU's back end, and loads the result.
#pragma once

#include "backend/cuda/cuda.h"
#include "driver/compile.h"
#include "runtime/cuda/device.h"

namespace heed::driver {

backend::cuda::Gpu describe(const runtime::cuda::Device& device);

// For the GPU that the options name, taken to be like `gpu`.
std::shared_ptr<const ir::Compiled> compile_for_gpu(const ir::Graph& graph,
                                                    const CompileOptions& options,
                                                    const backend::cuda::Gpu& gpu);

}  // namespace heed::driver
