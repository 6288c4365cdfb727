// Checks a caller's arrays against a spec's declarations. Every interface that takes arrays does so
// here.
#pragma once

#include "frontend/frontend.h"
#include "runtime/inputs.h"

namespace heed::driver {

// Each input has a batch axis, and a type and layout that kernels can read.
struct Arguments : runtime::Inputs {
  bool batched = true;  // False if the caller's inputs had no batch axis.
};

// Takes lengths from the arrays `NAME.length`, or else from the shapes. Throws UserError for an
// array that is missing, unknown or misshapen, lengths that disagree, an id outside its vocabulary,
// or padding that no length accounts for.
Arguments check_arguments(const runtime::Tensors& inputs, const frontend::Interface& interface);
// The first of those checks.
void require_inputs(const runtime::Tensors& inputs, const frontend::Interface& interface);

// The model's parameters, from among the tensors, as kernels can read them. Throws UserError for
// one that is missing or misshapen.
runtime::Tensors check_parameters(const runtime::Tensors& parameters,
                                  const frontend::Interface& interface);

// Throws UserError for a tensor on another device than this one, which is null for the processor.
void require_reachable(const runtime::Tensors& tensors, const runtime::Device* device);

// What a batch's loss is divided by: the target's tokens or, with no such sequence, the examples.
std::int64_t target_tokens(const runtime::BatchShape& batch, const frontend::Interface& interface);

}  // namespace heed::driver
