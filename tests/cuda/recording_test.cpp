// The edges of a recorded graph.
#include "runtime/cuda/recording.h"

#include <gtest/gtest.h>

namespace heed::runtime::cuda {
namespace {

TEST(Recording, AnOperationWaitsOnlyForThoseWhoseMemoryItTouches) {
  const std::vector<Operation> operations{{.touches = {{100, 200, true}}},
                                          {.touches = {{100, 150, false}, {300, 400, true}}},
                                          {.touches = {{150, 200, false}, {400, 500, true}}},
                                          // It reads what 0 wrote, but 1 has waited for that.
                                          {.touches = {{100, 200, false}, {399, 400, false}}},
                                          // It overwrites what 2 and 3 read.
                                          {.touches = {{199, 300, true}}},
                                          {.touches = {{500, 600, true}, {500, 600, false}}}};
  EXPECT_EQ(find_dependencies(operations),
            (std::vector<std::vector<int>>{{}, {0}, {0}, {1}, {3, 2}, {}}));
}

}  // namespace
}  // namespace heed::runtime::cuda
