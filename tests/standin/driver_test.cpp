// The driver puts work off, and refuses what the real one would, for streams and for graphs.
#include <cstdlib>
#include <thread>

#include "tests/standin/fixture.h"

namespace heed::standin {
namespace {

constexpr const char* kIncrement =
    "ld.global.u32 %r1, [%my_in]; add.u32 %r1, %r1, 1; st.global.u32 [%my_in], %r1;";

class Driver : public Standin {
 protected:
  static void expect_refusal(Result result, Result expected, const char* why) {
    EXPECT_EQ(result, expected) << why;
    EXPECT_THAT(messages(), HasSubstr(why));
  }
  static std::uint32_t* pinned_word() {
    void* pointer = nullptr;
    EXPECT_EQ(cuMemHostAlloc(&pointer, 4, 0), SUCCESS);
    return static_cast<std::uint32_t*>(pointer);
  }
};

TEST_F(Driver, SaysWhenThereIsNoDeviceOrNoMemory) {
  restart("MEMORY", "10000");
  std::size_t free = 0;
  DevicePointer pointer = 0;
  EXPECT_EQ(cuMemGetInfo_v2(&free, nullptr), SUCCESS);
  EXPECT_EQ(free, 10000 - 8 * kWords);
  EXPECT_EQ(cuMemAlloc_v2(&pointer, free + 1), ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc_v2(&pointer, free), SUCCESS);

  cuDevicePrimaryCtxRelease_v2(0);
  setenv("HEED_STANDIN_DEVICES", "0", 1);
  EXPECT_EQ(cuInit(0), ERROR_NO_DEVICE);
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 0), ERROR_NOT_INITIALIZED);
  unsetenv("HEED_STANDIN_DEVICES");
  EXPECT_EQ(cuInit(0), SUCCESS);
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 0), SUCCESS);
  const char* name = nullptr;
  EXPECT_EQ(cuGetErrorName(ERROR_NO_DEVICE, &name), SUCCESS);
  EXPECT_STREQ(name, "CUDA_ERROR_NO_DEVICE");
}

TEST_F(Driver, EachThreadNeedsAContextAndMayShareOne) {
  std::thread([] {
    expect_refusal(cuCtxSynchronize(), ERROR_INVALID_CONTEXT, "no context is current");
  }).join();
  Function* increment = load(source(kIncrement));
  const auto work = [&] {
    cuCtxPushCurrent_v2(context);
    for (int i = 0; i < 50; ++i) {
      EXPECT_EQ(launch(increment), SUCCESS);
      EXPECT_EQ(cuStreamSynchronize(stream), SUCCESS);
    }
    cuCtxPopCurrent_v2(nullptr);
  };
  std::thread other(work);
  work();
  other.join();
  EXPECT_THAT(download(in, 2), ElementsAre(100, 101));
}

TEST_F(Driver, TheHostCannotReadDeviceMemory) {
  // A death test captures the messages itself.
  testing::internal::GetCapturedStderr();
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  EXPECT_DEATH([[maybe_unused]] const int word = *reinterpret_cast<volatile int*>(in), "");
  testing::internal::CaptureStderr();
}

TEST_F(Driver, PinnedCopiesHappenOnlyWhenTheHostWaits) {
  std::uint32_t* source = pinned_word();
  std::uint32_t* result = pinned_word();
  *source = 1;
  *result = 0;
  cuMemcpyHtoDAsync_v2(out, source, 4, stream);
  cuMemcpyDtoHAsync_v2(result, out, 4, stream);
  *source = 2;
  EXPECT_EQ(*result, 0);
  cuStreamSynchronize(stream);
  EXPECT_EQ(*result, 2);
}

TEST_F(Driver, KernelsReachPinnedMemoryButNoOtherOfTheHost) {
  std::uint32_t* pinned = pinned_word();
  out = reinterpret_cast<DevicePointer>(pinned);
  launch("st.relaxed.sys.u32 [%out], 3;");
  cuStreamSynchronize(stream);
  EXPECT_EQ(*pinned, 3);
  std::uint32_t pageable = 0;
  out = reinterpret_cast<DevicePointer>(&pageable);
  EXPECT_THAT(fault_of("st.u32 [%out], 3;"), HasSubstr("neither device nor pinned"));
}

TEST_F(Driver, StreamsWaitOnlyForWhatTheyAreToldTo) {
  Event* event = nullptr;
  std::uint32_t word = 0;
  cuEventCreate(&event, 0);
  cuStreamSynchronize(stream);
  launch(kIncrement);
  cuEventRecord(event, stream);
  launch(kIncrement);
  cuMemcpyDtoHAsync_v2(&word, in, 4, nullptr);
  EXPECT_EQ(word, 0);
  float milliseconds = -1;
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, event, event), ERROR_NOT_READY);
  cuStreamWaitEvent(nullptr, event, 0);
  cuMemcpyDtoHAsync_v2(&word, in, 4, nullptr);
  EXPECT_EQ(word, 1);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, event, event), SUCCESS);

  cuStreamCreate(&stream, 0);
  launch(kIncrement);
  cuMemcpyDtoHAsync_v2(&word, in, 4, nullptr);
  EXPECT_EQ(word, 2) << "the legacy stream waits for blocking streams";
}

TEST_F(Driver, RefusesBadCopiesAndFrees) {
  expect_refusal(cuMemsetD8Async(out + 1, 0, 4 * kWords, stream), ERROR_INVALID_VALUE,
                 "out of bounds");
  expect_refusal(cuMemcpyDtoDAsync_v2(in + 4, in, 8, stream), ERROR_INVALID_VALUE, "overlap");
  expect_refusal(cuMemFree_v2(in + 4), ERROR_INVALID_VALUE, "not the start");
  EXPECT_THAT(download(out, 1), ElementsAre(0xffffffff));
}

TEST_F(Driver, RefusesLaunchesBeyondTheLimits) {
  Function* any = load(source(""));
  expect_refusal(launch(any, {1, 1025}), ERROR_INVALID_VALUE, "1025 threads");
  expect_refusal(launch(any, {0}), ERROR_INVALID_VALUE, "0 blocks");
  expect_refusal(launch(load(source("", ".maxntid 64, 1, 1")), {1, 96}), ERROR_INVALID_VALUE,
                 "above its limit of 64");
  expect_refusal(launch(any, {.shared = 48 << 10}), ERROR_INVALID_VALUE, "it may have 48896");
  expect_refusal(cuFuncSetAttribute(any, kMaxDynamicShared, 232448), ERROR_INVALID_VALUE,
                 "above the device's");
  EXPECT_EQ(cuFuncSetAttribute(any, kMaxDynamicShared, 200000), SUCCESS);
  expect_refusal(launch(any, {9, 32, 200000, true}), ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                 "but 8 fit");
  EXPECT_EQ(launch(any, {8, 32, 200000, true}), SUCCESS);
  EXPECT_EQ(cuCtxSynchronize(), SUCCESS);
}

TEST_F(Driver, RefusesPtxForALaterCardAndLogsWhy) {
  restart("ARCH", "80");
  char log[100] = "";
  int options[] = {kJitErrorLog, kJitErrorLogSize};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};  // NOLINT(performance-no-int-to-ptr)
  Library* library = nullptr;
  expect_refusal(cuModuleLoadDataEx(&library, source("").c_str(), 2, options, values),
                 ERROR_INVALID_PTX, "cannot run on sm_80");
  EXPECT_STREQ(log, "PTX for sm_90 cannot run on sm_80");
}

class Graphs : public Driver {
 protected:
  // Captures a node that depends on just these.
  GraphNode* node(const std::string& body, std::vector<GraphNode*> dependencies, Shape shape = {}) {
    EXPECT_EQ(cuStreamUpdateCaptureDependencies(stream, dependencies.data(), dependencies.size(),
                                                kSetDependencies),
              SUCCESS);
    EXPECT_EQ(launch(body, shape), SUCCESS);
    int status = 0;
    GraphNode* const* last = nullptr;
    EXPECT_EQ(cuStreamGetCaptureInfo_v2(stream, &status, nullptr, nullptr, &last, nullptr),
              SUCCESS);
    return *last;
  }
  void begin() { EXPECT_EQ(cuStreamBeginCapture_v2(stream, kCaptureThreadLocal), SUCCESS); }
  void end_and_launch(int times = 1) {
    Graph* graph = nullptr;
    GraphExec* exec = nullptr;
    EXPECT_EQ(cuStreamEndCapture(stream, &graph), SUCCESS);
    EXPECT_EQ(cuGraphInstantiateWithFlags(&exec, graph, 0), SUCCESS);
    EXPECT_EQ(cuGraphDestroy(graph), SUCCESS);
    for (int i = 0; i < times; ++i) EXPECT_EQ(cuGraphLaunch(exec, stream), SUCCESS);
    EXPECT_EQ(cuGraphExecDestroy(exec), SUCCESS);
  }
};

constexpr const char* kRead = "ld.global.u32 %r1, [%my_in];";

TEST_F(Graphs, ADiamondReplays) {
  begin();
  GraphNode* top = node(kIncrement, {});
  GraphNode* left = node(kRead + std::string("st.global.u32 [%my_out], %r1;"), {top});
  GraphNode* right = node(kRead + std::string("st.global.u32 [%my_out+128], %r1;"), {top});
  node(kIncrement, {left, right});
  end_and_launch(3);
  EXPECT_THAT(download(in, 1), ElementsAre(6));
  EXPECT_THAT(download(out + 124, 2), ElementsAre(36, 5));
}

TEST_F(Graphs, AMissingEdgeIsARace) {
  begin();
  GraphNode* first = node(kRead, {});
  node(kRead, {});
  node(kIncrement, {first, node(kRead, {})});
  end_and_launch();
  EXPECT_THAT(fault(), HasSubstr("no path between them: node 1 (k) reads and node 3 (k) writes"));

  begin();
  cuMemsetD8Async(in + 125, 0, 1, stream);
  node(kRead, {});
  end_and_launch();
  EXPECT_THAT(fault(), HasSubstr("node 0 (a memset) writes and node 1 (k) reads offset 125"));
}

TEST_F(Graphs, StrongStoresNeedNoEdge) {
  begin();
  for (int i = 0; i < 2; ++i) node("st.volatile.global.u32 [%out], 1;", {});
  end_and_launch();
  EXPECT_THAT(download(out, 1), ElementsAre(1));
}

TEST_F(Graphs, AProgrammaticEdgeNeedsItsWait) {
  begin();
  node(kRead, {node(kIncrement, {})}, {.programmatic = true});
  end_and_launch();
  EXPECT_THAT(fault(), HasSubstr("before griddepcontrol.wait"));
}

TEST_F(Graphs, MustNotOutliveTheirMemory) {
  begin();
  node(kRead, {});
  Graph* graph = nullptr;
  GraphExec* exec = nullptr;
  cuStreamEndCapture(stream, &graph);
  cuGraphInstantiateWithFlags(&exec, graph, 0);
  cuMemFree_v2(in);
  cuGraphLaunch(exec, stream);
  EXPECT_THAT(fault(), HasSubstr("was freed"));
}

TEST_F(Graphs, SynchronisingInvalidatesACapture) {
  const auto check = [&](auto call) {
    Graph* graph = nullptr;
    begin();
    expect_refusal(call(), ERROR_STREAM_CAPTURE_UNSUPPORTED, "captur");
    expect_refusal(cuStreamEndCapture(stream, &graph), ERROR_STREAM_CAPTURE_INVALIDATED,
                   "invalidated");
    EXPECT_EQ(cuStreamSynchronize(stream), SUCCESS);
  };
  std::uint32_t word = 0;
  check([&] { return cuStreamSynchronize(stream); });
  check([&] { return cuCtxSynchronize(); });
  check([&] { return cuMemFree_v2(in); });
  check([&] { return cuMemAlloc_v2(&out, 4); });
  check([&] { return cuMemcpyDtoHAsync_v2(&word, in, 4, stream); });
  expect_refusal(cuStreamBeginCapture_v2(nullptr, kCaptureGlobal), ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "legacy stream");
}

}  // namespace
}  // namespace heed::standin
