// The back end for NVIDIA's GPUs: a plan in, PTX out. It needs neither a GPU nor CUDA.
#pragma once

#include <cstdint>
#include <string>

#include "ir/launch.h"

namespace heed::backend::cuda {

// By default, an H100.
struct Gpu {
  int architecture = 90;
  int multiprocessors = 132;
  std::int64_t shared_bytes = 227 << 10;  // The most that a block may have.
  // The bytes of a scan's weights that a block should hold and read at each step. Teams are made
  // larger, while there are blocks to spare, until each block has no more than this.
  std::int64_t resident_bytes = 64 << 10;
};

// The largest card of an architecture, named as in `sm_80`. Throws UserError for an unknown one.
Gpu typical_gpu(const std::string& architecture);

struct Options {
  int modules = 1;  // At most. They are compiled side by side.
  std::string cache_folder;
};

// Also places the plan's buffers as a GPU needs them. The result points into the plan. Throws
// UserError if the plan was made for a processor.
ir::gpu::Program generate(ir::Plan& plan, const Gpu& gpu, const Options& options = {});

}  // namespace heed::backend::cuda
