// Seeded random well-typed programs, with data to run them on.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "runtime/inputs.h"

namespace heed::test {

// One example's graph, with a total `loss` and an output `probe` that has rows. It may use any
// primitive that a front end emits, in recurrences nested two deep.
ir::Graph random_program(std::uint32_t seed);

// Values for the graph's inputs and parameters. Ids are below kSmallestTable, and the padding of
// float inputs is NaN.
runtime::Inputs random_inputs(const ir::Graph& graph, const runtime::BatchShape& batch,
                              std::uint32_t seed);
// The same, for a small batch of unequal lengths.
runtime::Inputs random_inputs(const ir::Graph& graph, std::uint32_t seed);

inline constexpr std::int64_t kSmallestTable = 3;

}  // namespace heed::test
