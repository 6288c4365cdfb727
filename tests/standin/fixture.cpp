// Opens and closes the tests' contexts, and wraps their PTX in a kernel.
#include "tests/standin/fixture.h"

#include <cstdlib>
#include <numeric>

namespace heed::standin {

void Standin::open() {
  ASSERT_EQ(cuInit(0), SUCCESS);
  ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), SUCCESS);
  ASSERT_EQ(cuCtxSetCurrent(context), SUCCESS);
  ASSERT_EQ(cuStreamCreate(&stream, kStreamNonBlocking), SUCCESS);
  ASSERT_EQ(cuMemAlloc_v2(&out, 4 * kWords), SUCCESS);
  Words indices(kWords);
  std::iota(indices.begin(), indices.end(), 0);
  in = upload(indices);
}

void Standin::close() {
  EXPECT_EQ(cuCtxSetCurrent(nullptr), SUCCESS);
  EXPECT_EQ(cuDevicePrimaryCtxRelease_v2(0), SUCCESS);
}

void Standin::SetUp() {
  testing::internal::CaptureStderr();
  open();
}

void Standin::TearDown() {
  close();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

void Standin::restart(const std::string& variable, const char* value) {
  close();
  const std::string name = "HEED_STANDIN_" + variable;
  setenv(name.c_str(), value, 1);
  open();
  unsetenv(name.c_str());
}

std::string Standin::source(const std::string& body, const std::string& directives) {
  return R"(.version 8.0
    .target sm_90
    .address_size 64
    .extern .shared .align 16 .b8 dynamic[];
    .const .align 4 .u32 primes[4] = {2, 3, 5, 7};
    .global .align 4 .u32 counters[4];
    .visible .entry k(.param .u64 k_out, .param .u64 k_in) )" +
         directives + R"( {
      .reg .b32 %r<20>, %t, %b, %my_tile;
      .reg .b64 %rd<20>, %out, %in, %my_out, %my_in;
      .reg .b16 %rs<20>;
      .reg .f32 %f<20>;
      .reg .f64 %fd<20>;
      .reg .pred %p<20>, %first;
      .shared .align 16 .b8 tile[256];
      ld.param.u64 %out, [k_out];
      ld.param.u64 %in, [k_in];
      mov.u32 %t, %tid.x;
      mov.u32 %b, %ctaid.x;
      setp.eq.u32 %first, %t, 0;
      mad.lo.u32 %r0, %b, %ntid.x, %t;
      mad.wide.u32 %my_out, %r0, 4, %out;
      mad.wide.u32 %my_in, %r0, 4, %in;
      mov.u32 %my_tile, tile;
      mad.lo.u32 %my_tile, %t, 4, %my_tile;
      )" +
         body + "\nret;\n}\n";
}

Function* Standin::load(const std::string& ptx, const char* name) {
  Library* library = nullptr;
  Function* function = nullptr;
  EXPECT_EQ(cuModuleLoadDataEx(&library, ptx.c_str(), 0, nullptr, nullptr), SUCCESS) << messages();
  EXPECT_EQ(cuModuleGetFunction(&function, library, name), SUCCESS);
  return function;
}

Result Standin::launch(Function* function, Shape shape) {
  LaunchAttribute attributes[] = {{kAttributeCooperative, shape.cooperative},
                                  {kAttributeProgrammatic, shape.programmatic}};
  const LaunchConfig config{
      {shape.blocks, 1, 1}, {shape.threads, 1, 1}, shape.shared, stream, attributes, 2};
  void* parameters[] = {&out, &in};
  return cuLaunchKernelEx(&config, function, parameters, nullptr);
}

Words Standin::run(const std::string& body, Shape shape, std::size_t count) {
  EXPECT_EQ(launch(body, shape), SUCCESS) << messages();
  return download(out, count);
}

std::string Standin::fault_of(const std::string& body, Shape shape) {
  launch(body, shape);
  return fault();
}

std::string Standin::fault() {
  EXPECT_NE(cuStreamSynchronize(stream), SUCCESS);
  std::string message = messages();
  restart();
  return message;
}

std::string Standin::messages() {
  std::string printed = testing::internal::GetCapturedStderr();
  testing::internal::CaptureStderr();
  return printed;
}

}  // namespace heed::standin
