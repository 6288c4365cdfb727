// Evaluates a model or a function once, on tensors from files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "driver/engine.h"
#include "toolkit/runs/spec.h"

namespace heed::runtime {

struct RunOptions {
  std::string weights;              // Without it, parameters take their initial values.
  std::vector<std::string> inputs;  // As for read_inputs.
  std::vector<std::string> watched;
  bool gradients = false;
  bool interpret = false;
  bool full_size = false;  // For gradcheck.
  std::uint64_t seed = 1;
};

struct Loaded {
  frontend::Model model;
  Arrays parameters;
};

// Sizes follow the weights, if there are any.
Loaded load_parameters(const Spec& spec, const std::string& weights, std::uint64_t seed);

// The graph's outputs, with the gradients of `loss` for parameters and float inputs if they are
// asked for. Inputs without a batch axis give outputs without one.
Arrays run_once(const Loaded& loaded, const RunOptions& options, Engine& engine);

}  // namespace heed::runtime
