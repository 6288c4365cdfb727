// What `heed run` and `heed gradcheck` are given, and the first of them.
#pragma once

#include "driver/function.h"
#include "toolkit/runs/saved_weights.h"

namespace heed::toolkit {

struct RunOptions {
  std::string weights;  // Without it, parameters take their initial values.
  // Each is a safetensors file, NAME=FILE.npy, or an .npy file named after its input.
  std::vector<std::string> inputs;
  std::vector<std::string> watched;
  bool gradients = false;
  bool interpret = false;
  bool full_size = false;  // For gradcheck.
  std::uint64_t seed = 1;
};

// A safetensors file may hold other tensors too, which are left out. Throws UserError.
runtime::Tensors read_inputs(const std::vector<std::string>& files,
                             const frontend::Interface& interface);

// The usual outputs and the watched ones, with the gradients of `loss` if they are asked for.
runtime::Tensors run_once(const ModelWithWeights& loaded, const RunOptions& options,
                          driver::Engine& engine);

}  // namespace heed::toolkit
