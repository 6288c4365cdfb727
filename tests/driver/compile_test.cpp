// A long compilation says so, if that is wanted.
#include "driver/compile.h"
#include <gtest/gtest.h>
#include <chrono>

namespace heed::driver {
namespace {

TEST(CompileNotice, ComesAfterASecondAndOnlyIfAskedFor) {
  testing::internal::CaptureStderr();
  {
    const CompileNotice quick({.announce = true});
  }
  {
    const CompileNotice slow({.announce = true});
    const CompileNotice silent({});
    std::this_thread::sleep_for(std::chrono::seconds(2));
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "\r\033[Kcompiling...\n");
}

}  // namespace

}  // namespace heed::driver
