// What is taken from the processor's own report.
#include "backend/target.h"

#include <gtest/gtest.h>

namespace heed::backend {
namespace {

TEST(Target, LeavesOutWhatTheKernelMayNotHaveEnabled) {
  EXPECT_EQ(safe_features({{"avx2", true},
                           {"ccmp", true},
                           {"cf", true},
                           {"egpr", true},
                           {"fma4", false},
                           {"ndd", true},
                           {"ppx", true},
                           {"push2pop2", true}}),
            "+avx2,-ccmp,-cf,-egpr,-fma4,-ndd,-ppx,-push2pop2");
}

}  // namespace
}  // namespace heed::backend
