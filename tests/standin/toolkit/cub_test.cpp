// CUB's kernels give the right sums on the stand-in, and it finds no fault in them.
#include <fstream>
#include <sstream>

#include "tests/standin/fixture.h"

namespace heed::standin {
namespace {

class Cub : public Standin {
 protected:
  void SetUp() override {
    Standin::SetUp();
    if (std::string(HEED_CUB_PTX).empty()) GTEST_SKIP() << "nvcc is not installed";
    std::ostringstream text;
    text << std::ifstream(HEED_CUB_PTX).rdbuf();
    ptx = text.str();
    for (std::uint32_t i = 0; i < kWords; ++i) values.push_back(i * i % 101);
    in = upload(values);
  }

  // Checks the sums, or the running sums, of each `width` values.
  void check(const char* kernel, unsigned width, unsigned threads, bool scan) {
    Words expected;
    for (std::uint32_t i = 0, sum = 0; i < 3 * threads; ++i) {
      sum = (i % width == 0 ? 0 : sum) + values[i];
      if (scan || i % width == width - 1) expected.push_back(sum);
    }
    cuMemsetD8Async(out, 0, 4 * kWords, stream);
    EXPECT_EQ(launch(load(ptx, kernel), {3, threads}), SUCCESS) << messages();
    EXPECT_EQ(download(out, expected.size()), expected) << kernel;
  }

  std::string ptx;
  Words values;
};

TEST_F(Cub, Reductions) {
  for (const char* kernel : {"sum_by_warps", "sum_by_raking", "sum_commutative"}) {
    check(kernel, 128, 128, false);
  }
  check("sum_of_8", 8, 128, false);
  check("sum_of_7", 7, 7, false);
}

TEST_F(Cub, Scans) {
  for (const char* kernel : {"scan_by_warps", "scan_by_raking", "scan_memoized"}) {
    check(kernel, 128, 128, true);
  }
  check("scan_of_16", 16, 128, true);
  check("scan_of_7", 7, 7, true);
}

TEST_F(Cub, WithoutItsBarriersItFaults) {
  for (std::size_t at = 0; (at = ptx.find("bar.sync", at)) != std::string::npos;) {
    ptx.replace(at, 2, "//");
  }
  launch(load(ptx, "scan_by_raking"), {1, 128});
  EXPECT_THAT(fault(), HasSubstr("no bar.warp.sync lies between them"));
}

}  // namespace
}  // namespace heed::standin
