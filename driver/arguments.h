// Checks a caller's arrays against a spec's declarations.
#pragma once

#include <vector>

#include "driver/tensor.h"
#include "frontend/frontend.h"

namespace heed::runtime {

// Arrays as compiled code can read them. Each input has a batch axis.
struct Arguments {
  Tensors inputs;
  std::vector<Tensor> parameters;  // In the interface's order.
  BatchShape batch;
  bool batched = true;             // False if the caller's inputs had no batch axis.
  Allocator allocator = allocate;  // For the outputs.
};

// Throws UserError for an array that is missing, unknown or misshapen, lengths that disagree, an id
// outside its vocabulary, or padding that no length accounts for.
Arguments check_arguments(const Tensors& inputs, const Tensors& parameters,
                          const frontend::Interface& interface);

// These add and remove a first axis of size 1.
Tensor with_batch(Tensor tensor);
Tensor without_batch(Tensor tensor);

}  // namespace heed::runtime
