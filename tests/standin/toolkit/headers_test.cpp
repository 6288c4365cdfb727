// The stand-in declares its interface without the toolkit. This holds it to the toolkit's headers.
#define HEED_STANDIN_EXPORT
#include "tests/standin/cublas/api.h"

#include <gtest/gtest.h>

#include <string>
#include <type_traits>

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#include <cuda.h>
#include <cudaTypedefs.h>

// The header would rename these to later versions.
#undef cuEventElapsedTime
#undef cuStreamUpdateCaptureDependencies

namespace heed::standin {
namespace {

// What the calling convention sees of a type. Handles are incomplete, and so only pointers.
template <class T>
std::string shape() {
  if constexpr (std::is_pointer_v<T>) {
    return shape<std::remove_pointer_t<T>>() + "*";
  } else if constexpr (std::is_class_v<T> || std::is_void_v<T>) {
    return "object";
  } else {
    return (std::is_floating_point_v<T> ? "float" : "int") + std::to_string(8 * sizeof(T));
  }
}

template <class Returned, class... Parameters>
std::string signature(Returned (* /*function*/)(Parameters...)) {
  return (shape<Returned>() + ... + (" " + shape<Parameters>()));
}

#define EXPECT_AS(name, Theirs) \
  EXPECT_EQ(signature(decltype(&standin::name){}), signature(std::decay_t<Theirs>{})) << #name
#define EXPECT_SAME(name) EXPECT_AS(name, decltype(&::name))

TEST(Headers, Signatures) {
  EXPECT_SAME(cuInit);
  EXPECT_SAME(cuDriverGetVersion);
  EXPECT_SAME(cuGetErrorName);
  EXPECT_SAME(cuGetErrorString);
  EXPECT_SAME(cuDeviceGetCount);
  EXPECT_SAME(cuDeviceGet);
  EXPECT_SAME(cuDeviceGetName);
  EXPECT_SAME(cuDeviceGetAttribute);
  EXPECT_SAME(cuDevicePrimaryCtxRetain);
  EXPECT_SAME(cuDevicePrimaryCtxRelease_v2);
  EXPECT_SAME(cuCtxPushCurrent_v2);
  EXPECT_SAME(cuCtxPopCurrent_v2);
  EXPECT_SAME(cuCtxSetCurrent);
  EXPECT_SAME(cuCtxGetCurrent);
  EXPECT_SAME(cuCtxSynchronize);
  EXPECT_SAME(cuMemGetInfo_v2);
  EXPECT_SAME(cuMemAlloc_v2);
  EXPECT_SAME(cuMemFree_v2);
  EXPECT_SAME(cuMemHostAlloc);
  EXPECT_SAME(cuMemFreeHost);
  EXPECT_SAME(cuMemcpyHtoDAsync_v2);
  EXPECT_SAME(cuMemcpyDtoHAsync_v2);
  EXPECT_SAME(cuMemcpyDtoDAsync_v2);
  EXPECT_SAME(cuMemsetD8Async);
  EXPECT_SAME(cuStreamCreate);
  EXPECT_SAME(cuStreamDestroy_v2);
  EXPECT_SAME(cuStreamSynchronize);
  EXPECT_SAME(cuStreamWaitEvent);
  EXPECT_SAME(cuEventCreate);
  EXPECT_SAME(cuEventRecord);
  EXPECT_SAME(cuEventSynchronize);
  EXPECT_AS(cuEventElapsedTime, PFN_cuEventElapsedTime_v2000);
  EXPECT_SAME(cuEventDestroy_v2);
  EXPECT_SAME(cuModuleLoadDataEx);
  EXPECT_SAME(cuModuleUnload);
  EXPECT_SAME(cuModuleGetFunction);
  EXPECT_SAME(cuFuncSetAttribute);
  EXPECT_SAME(cuLaunchKernel);
  EXPECT_SAME(cuLaunchCooperativeKernel);
  EXPECT_SAME(cuLaunchKernelEx);
  EXPECT_SAME(cuStreamBeginCapture_v2);
  EXPECT_SAME(cuStreamEndCapture);
  EXPECT_AS(cuStreamGetCaptureInfo_v2, PFN_cuStreamGetCaptureInfo_v11030);
  EXPECT_AS(cuStreamUpdateCaptureDependencies, PFN_cuStreamUpdateCaptureDependencies_v11030);
  EXPECT_SAME(cuGraphInstantiateWithFlags);
  EXPECT_SAME(cuGraphLaunch);
  EXPECT_SAME(cuGraphExecDestroy);
  EXPECT_SAME(cuGraphDestroy);
  EXPECT_SAME(cublasLtCreate);
  EXPECT_SAME(cublasLtDestroy);
  EXPECT_SAME(cublasLtMatmulDescCreate);
  EXPECT_SAME(cublasLtMatmulDescDestroy);
  EXPECT_SAME(cublasLtMatmulDescSetAttribute);
  EXPECT_SAME(cublasLtMatrixLayoutCreate);
  EXPECT_SAME(cublasLtMatrixLayoutDestroy);
  EXPECT_SAME(cublasLtMatmulPreferenceCreate);
  EXPECT_SAME(cublasLtMatmulPreferenceDestroy);
  EXPECT_SAME(cublasLtMatmulPreferenceSetAttribute);
  EXPECT_SAME(cublasLtMatmulAlgoGetHeuristic);
  EXPECT_SAME(cublasLtMatmul);
}

TEST(Headers, Constants) {
#define EXPECT_RESULT(name, value, description) EXPECT_EQ(value, CUDA_##name);
  HEED_STANDIN_RESULTS(EXPECT_RESULT)
  const std::pair<int, int> constants[] = {
      {kMaxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
      {kMaxSharedPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
      {kWarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE},
      {kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {kCooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH},
      {kMaxSharedPerBlockOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
      {kMaxDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
      {kPreferredCarveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT},
      {kJitInfoLog, CU_JIT_INFO_LOG_BUFFER},
      {kJitInfoLogSize, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES},
      {kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER},
      {kJitErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
      {kAttributeIgnored, CU_LAUNCH_ATTRIBUTE_IGNORE},
      {kAttributeCooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE},
      {kAttributeProgrammatic, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
      {kCaptureGlobal, CU_STREAM_CAPTURE_MODE_GLOBAL},
      {kCaptureThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL},
      {kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED},
      {kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE},
      {kCaptureActive, CU_STREAM_CAPTURE_STATUS_ACTIVE},
      {kCaptureInvalidated, CU_STREAM_CAPTURE_STATUS_INVALIDATED},
      {kStreamNonBlocking, CU_STREAM_NON_BLOCKING},
      {kEventDisableTiming, CU_EVENT_DISABLE_TIMING},
      {kSetDependencies, CU_STREAM_SET_CAPTURE_DEPENDENCIES},
      {kTypeF32, CUDA_R_32F},
      {kTypeBF16, CUDA_R_16BF},
      {kComputeF32, CUBLAS_COMPUTE_32F},
      {kTransposeA, CUBLASLT_MATMUL_DESC_TRANSA},
      {kTransposeB, CUBLASLT_MATMUL_DESC_TRANSB},
      {kMaxWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES},
      {kMinAlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES},
      {kMinAlignmentD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES},
      {STATUS_SUCCESS, CUBLAS_STATUS_SUCCESS},
      {STATUS_NOT_INITIALIZED, CUBLAS_STATUS_NOT_INITIALIZED},
      {STATUS_INVALID_VALUE, CUBLAS_STATUS_INVALID_VALUE},
      {STATUS_EXECUTION_FAILED, CUBLAS_STATUS_EXECUTION_FAILED},
      {STATUS_NOT_SUPPORTED, CUBLAS_STATUS_NOT_SUPPORTED},
  };
  for (int i = 0; i < std::size(constants); ++i) {
    EXPECT_EQ(constants[i].first, constants[i].second) << "row " << i;
  }
}

TEST(Headers, Structures) {
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
  EXPECT_EQ(sizeof(Heuristic), sizeof(cublasLtMatmulHeuristicResult_t));
  EXPECT_EQ(offsetof(Heuristic, state), offsetof(cublasLtMatmulHeuristicResult_t, state));
}

}  // namespace
}  // namespace heed::standin
#else
TEST(Headers, NeedTheToolkit) { GTEST_SKIP() << "the CUDA toolkit is not installed"; }
#endif
