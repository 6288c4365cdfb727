// The object cache saves work, and nothing that happens to it changes a result.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "driver/compile.h"
#include "runtime/executable.h"
#include "tests/support/compare.h"
#include "tests/support/random_program.h"

namespace heed::test {
namespace {

namespace fs = std::filesystem;

class ObjectCache : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  runtime::Tensors run(const std::string& cache, std::uint32_t seed = 1,
                       const std::string& cpu = "") const {
    const ir::Graph graph = random_program(seed);
    runtime::ThreadPool pool(1);
    return runtime::evaluate(driver::compile(graph, {.cpu = cpu, .cache = cache}),
                             random_inputs(graph, seed), pool);
  }
  testing::AssertionResult runs_right() const { return agree(run(folder_), expected_, 0); }

  std::vector<fs::path> entries() const {
    std::vector<fs::path> paths;
    for (const fs::path& path : fs::directory_iterator(folder_)) {
      if (path.filename().string().starts_with("llvmcache-")) paths.push_back(path);
    }
    return paths;
  }

  fs::path folder_ = fs::temp_directory_path() / ("heed-cache-" + std::to_string(getpid()));
  runtime::Tensors expected_ = run("");
};

TEST_F(ObjectCache, ASecondRunReusesThePrivateEntry) {
  EXPECT_TRUE(runs_right());
  ASSERT_EQ(entries().size(), 1);
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
  fs::create_hard_link(entries()[0], folder_ / "first");
  EXPECT_TRUE(runs_right());
  EXPECT_TRUE(fs::equivalent(entries()[0], folder_ / "first")) << "the entry was written again";
}

TEST_F(ObjectCache, EachProgramAndProcessorHasItsOwnEntry) {
  run(folder_);
  run(folder_, 2);
  run(folder_, 1, "x86-64");
  EXPECT_EQ(entries().size(), 3);
}

TEST_F(ObjectCache, DamagedEntriesAreReplaced) {
  run(folder_, 2);
  fs::rename(entries()[0], folder_ / "other");
  run(folder_);
  const fs::path entry = entries()[0];
  const std::uintmax_t size = fs::file_size(entry);
  std::fstream(entry).seekp(static_cast<std::streamoff>(size / 2)) << "damage";
  EXPECT_TRUE(runs_right());
  for (const std::uintmax_t kept : {size / 2, std::uintmax_t{0}}) {
    fs::resize_file(entry, kept);
    EXPECT_TRUE(runs_right());
  }
  fs::rename(folder_ / "other", entry);
  EXPECT_TRUE(runs_right());
  EXPECT_EQ(fs::file_size(entry), size);
}

TEST_F(ObjectCache, AFolderThatOthersCanWriteIsNotUsed) {
  fs::create_directory(folder_);
  fs::permissions(folder_, fs::perms::all);
  EXPECT_TRUE(runs_right());
  EXPECT_TRUE(entries().empty());
}

TEST_F(ObjectCache, IsBounded) {
  run(folder_, 2);
  const fs::path old = entries()[0];
  fs::resize_file(old, 100 << 20);
  EXPECT_TRUE(runs_right());
  EXPECT_FALSE(fs::exists(old));
}

TEST_F(ObjectCache, ConcurrentRunsAgree) {
  std::array<std::future<testing::AssertionResult>, 4> runs;
  for (auto& result : runs) result = std::async(std::launch::async, [&] { return runs_right(); });
  for (auto& result : runs) EXPECT_TRUE(result.get());
  EXPECT_EQ(entries().size(), 1);
}

}  // namespace
}  // namespace heed::test
