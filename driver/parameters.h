// A model's parameters, as its spec declares them: their initial values, and their size.
#pragma once

#include <set>
#include <vector>
#include "frontend/frontend.h"
#include "runtime/tensor.h"

namespace heed::driver {

using Parameters = std::vector<frontend::Parameter>;

// Those that are not frozen.
Parameters trained(Parameters parameters);
std::int64_t parameter_count(const Parameters& parameters);

// Freezes all of the graph's parameters and inputs but these.
void differentiate_only(ir::Graph& graph, const std::set<std::string>& names);

// Each parameter's values depend on the seed and its own name alone.
void initialise(const frontend::Parameter& parameter, std::uint64_t seed, std::span<float> values);
runtime::Tensors initial_values(const Parameters& parameters, std::uint64_t seed);

// Throws UserError, with the sizes, if so many f32 copies of the parameters, and so many more of
// those that are trained, do not fit in memory.
void require_memory(const Parameters& parameters, int copies, int trained_copies = 0);

}  // namespace heed::driver
