// Compares results, and picks the seeds of property tests.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "runtime/inputs.h"

namespace heed::test {

// Each array of `expected` must be matched within tolerance x (its norm + 1% of the norm of all).
testing::AssertionResult agree(const runtime::Tensors& actual, const runtime::Tensors& expected,
                               double tolerance);

// The first `count` seeds, or as many as the environment variable HEED_SEEDS says, for a longer
// hunt.
std::vector<std::uint32_t> seeds(std::uint32_t count);

}  // namespace heed::test
