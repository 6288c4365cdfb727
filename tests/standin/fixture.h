// A fresh context on the stand-in for each test, and short ways to write and run kernels on it.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/standin/driver/api.h"

namespace heed::standin {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

using Words = std::vector<std::uint32_t>;

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 32;
  unsigned shared = 0;
  bool cooperative = false;
  bool programmatic = false;
};

class Standin : public testing::Test {
 protected:
  static constexpr std::size_t kWords = 1024;

  void SetUp() override;
  void TearDown() override;
  // Starts again with a new context, on a card that has one HEED_STANDIN_ variable set.
  void restart(const std::string& variable = "", const char* value = "");

  // A kernel `k`, whose body can use %r, %rd, %rs, %f, %fd and %p registers from 0 to 19, and:
  //   %t, %b        the thread and the block
  //   %first        whether the thread is its block's first
  //   %out, %in     the two buffers, and %my_out and %my_in, the thread's words in them
  //   tile          256 bytes of shared memory, and %my_tile, the thread's word in it
  static std::string source(const std::string& body, const std::string& directives = "");
  static Function* load(const std::string& ptx, const char* name = "k");
  Result launch(Function* function, Shape shape = {});
  Result launch(const std::string& body, Shape shape = {}) {
    return launch(load(source(body)), shape);
  }
  // Runs a body, which must not fault, and gives the first `count` words of `out`.
  Words run(const std::string& body, Shape shape = {}, std::size_t count = 1);
  // Runs a body, or just what is queued, and gives the message of the fault that it must have.
  std::string fault_of(const std::string& body, Shape shape = {});
  std::string fault();
  // What the stand-in has printed since the last call.
  static std::string messages();

  template <class T>
  DevicePointer upload(const std::vector<T>& values) {
    DevicePointer pointer = 0;
    EXPECT_EQ(cuMemAlloc_v2(&pointer, values.size() * sizeof(T)), SUCCESS);
    EXPECT_EQ(cuMemcpyHtoDAsync_v2(pointer, values.data(), values.size() * sizeof(T), stream),
              SUCCESS);
    return pointer;
  }
  template <class T = std::uint32_t>
  std::vector<T> download(DevicePointer pointer, std::size_t count) {
    std::vector<T> values(count);
    EXPECT_EQ(cuMemcpyDtoHAsync_v2(values.data(), pointer, count * sizeof(T), stream), SUCCESS)
        << messages();
    return values;
  }

  Context* context = nullptr;
  Stream* stream = nullptr;
  DevicePointer out = 0;  // kWords words, unwritten.
  DevicePointer in = 0;   // kWords words: 0, 1, 2 and so on.

 private:
  void open();
  void close();
};

}  // namespace heed::standin
