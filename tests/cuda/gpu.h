// Runs programs on the GPU in each of the ways that the runtime has.
#pragma once

#include <gtest/gtest.h>

#include "driver/compile_gpu.h"
#include "ir/compiled.h"
#include "runtime/cuda/loaded.h"
#include "runtime/executable.h"
#include "tests/support/compare.h"

namespace heed::test {

using Compiled = std::shared_ptr<const ir::Compiled>;

// With `spread`, even the smallest weights of a scan are dealt to several blocks.
inline Compiled for_gpu(const ir::Graph& graph, CompileOptions options, bool spread = false) {
  options.gpu = 0;
  backend::cuda::Gpu gpu = driver::describe(*driver::find_device(options));
  if (spread) gpu.resident_bytes = 0;
  return driver::compile_for_gpu(graph, options, gpu);
}

inline const ir::gpu::Program& launches(const Compiled& compiled) {
  return dynamic_cast<const runtime::cuda::LoadedProgram&>(*compiled->device).program();
}

// The first run launches each kernel, and the second replays a graph with branches.
inline runtime::Tensors run_twice(const Compiled& compiled, const runtime::Inputs& inputs) {
  runtime::ThreadPool pool(1);
  runtime::Executable executable(compiled, pool);
  const runtime::Tensors first = runtime::evaluate(executable, inputs);
  runtime::Tensors second = runtime::evaluate(executable, inputs);
  EXPECT_TRUE(agree(second, first, 0)) << "a replay changes the result";
  return second;
}

}  // namespace heed::test
