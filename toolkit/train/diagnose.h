// Finds the value at which a computation stops being finite.
#pragma once

#include <optional>
#include <string>

#include "driver/spec.h"
#include "ir/graph.h"
#include "runtime/inputs.h"

namespace heed::toolkit {

// Interprets a training graph of the model and its gradient, and traces an output that f32 cannot
// hold back to the first value that went wrong. Says which that is, with its source line.
// `inputs` has the parameters too.
std::string diagnose(const driver::Spec& spec, const frontend::Model& model,
                     const ir::Graph& forward, const runtime::Inputs& inputs);

}  // namespace heed::toolkit
