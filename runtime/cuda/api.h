// The parts of NVIDIA's driver and of cuBLASLt that Heed calls, declared so that building needs
// neither. A test holds these to NVIDIA's own headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace heed::runtime::cuda {

using Status = int;
using Handle = void*;
using Address = unsigned long long;  // NOLINT(google-runtime-int): as the driver has it.

struct LaunchAttribute {
  int id = 0;
  alignas(8) std::array<int, 16> value{};
};

struct LaunchConfiguration {
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  Handle stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

// X(name in the library, parameters)
#define HEED_DRIVER_FUNCTIONS(X)                                                 \
  X(cuInit, (unsigned))                                                          \
  X(cuDriverGetVersion, (int*))                                                  \
  X(cuGetErrorString, (Status, const char**))                                    \
  X(cuDeviceGetCount, (int*))                                                    \
  X(cuDeviceGet, (int*, int))                                                    \
  X(cuDeviceGetName, (char*, int, int))                                          \
  X(cuDeviceGetAttribute, (int*, int, int))                                      \
  X(cuDevicePrimaryCtxRetain, (Handle*, int))                                    \
  X(cuCtxPushCurrent_v2, (Handle))                                               \
  X(cuCtxPopCurrent_v2, (Handle*))                                               \
  X(cuMemGetInfo_v2, (std::size_t*, std::size_t*))                               \
  X(cuMemAlloc_v2, (Address*, std::size_t))                                      \
  X(cuMemFree_v2, (Address))                                                     \
  X(cuMemHostAlloc, (void**, std::size_t, unsigned))                             \
  X(cuMemFreeHost, (void*))                                                      \
  X(cuMemcpyHtoDAsync_v2, (Address, const void*, std::size_t, Handle))           \
  X(cuMemcpyDtoHAsync_v2, (void*, Address, std::size_t, Handle))                 \
  X(cuMemcpyDtoDAsync_v2, (Address, Address, std::size_t, Handle))               \
  X(cuMemsetD8Async, (Address, unsigned char, std::size_t, Handle))              \
  X(cuStreamCreate, (Handle*, unsigned))                                         \
  X(cuStreamDestroy_v2, (Handle))                                                \
  X(cuStreamSynchronize, (Handle))                                               \
  X(cuStreamWaitEvent, (Handle, Handle, unsigned))                               \
  X(cuEventCreate, (Handle*, unsigned))                                          \
  X(cuEventRecord, (Handle, Handle))                                             \
  X(cuEventSynchronize, (Handle))                                                \
  X(cuEventElapsedTime, (float*, Handle, Handle))                                \
  X(cuEventDestroy_v2, (Handle))                                                 \
  X(cuModuleLoadDataEx, (Handle*, const void*, unsigned, int*, void**))          \
  X(cuModuleUnload, (Handle))                                                    \
  X(cuModuleGetFunction, (Handle*, Handle, const char*))                         \
  X(cuFuncSetAttribute, (Handle, int, int))                                      \
  X(cuLaunchKernelEx, (const LaunchConfiguration*, Handle, void**, void**))      \
  X(cuStreamBeginCapture_v2, (Handle, int))                                      \
  X(cuStreamEndCapture, (Handle, Handle*))                                       \
  X(cuStreamGetCaptureInfo_v2,                                                   \
    (Handle, int*, std::uint64_t*, Handle*, const Handle**, std::size_t*))       \
  X(cuStreamUpdateCaptureDependencies, (Handle, Handle*, std::size_t, unsigned)) \
  X(cuGraphInstantiateWithFlags, (Handle*, Handle, Address))                     \
  X(cuGraphLaunch, (Handle, Handle))                                             \
  X(cuGraphExecDestroy, (Handle))                                                \
  X(cuGraphDestroy, (Handle))

struct BlasAlgorithm {
  std::array<std::uint64_t, 8> opaque;
  std::size_t workspace_bytes;
  Status state;
  float waves;
  std::array<int, 4> reserved;
};

#define HEED_BLAS_FUNCTIONS(X)                                                              \
  X(cublasLtCreate, (Handle*))                                                              \
  X(cublasLtMatmulDescCreate, (Handle*, int, int))                                          \
  X(cublasLtMatmulDescSetAttribute, (Handle, int, const void*, std::size_t))                \
  X(cublasLtMatmulDescDestroy, (Handle))                                                    \
  X(cublasLtMatrixLayoutCreate, (Handle*, int, std::uint64_t, std::uint64_t, std::int64_t)) \
  X(cublasLtMatrixLayoutDestroy, (Handle))                                                  \
  X(cublasLtMatmulPreferenceCreate, (Handle*))                                              \
  X(cublasLtMatmulPreferenceSetAttribute, (Handle, int, const void*, std::size_t))          \
  X(cublasLtMatmulPreferenceDestroy, (Handle))                                              \
  X(cublasLtMatmulAlgoGetHeuristic,                                                         \
    (Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, BlasAlgorithm*, int*))    \
  X(cublasLtMatmul,                                                                         \
    (Handle, Handle, const void*, const void*, Handle, const void*, Handle, const void*,    \
     const void*, Handle, void*, Handle, const void*, void*, std::size_t, Handle))

// X(Heed's name, NVIDIA's, value)
#define HEED_CUDA_CONSTANTS(X)                                               \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                               \
  X(kStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                               \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                    \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)          \
  X(kMajorVersion, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)         \
  X(kMinorVersion, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)         \
  X(kSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(kDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(kErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                                   \
  X(kErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                   \
  X(kNonBlocking, CU_STREAM_NON_BLOCKING, 1)                                 \
  X(kUntimed, CU_EVENT_DISABLE_TIMING, 2)                                    \
  X(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                      \
  X(kSetDependencies, CU_STREAM_SET_CAPTURE_DEPENDENCIES, 1)                 \
  X(kCooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                        \
  X(kRealF32, CUDA_R_32F, 0)                                                 \
  X(kRealBf16, CUDA_R_16BF, 14)                                              \
  X(kComputeF32, CUBLAS_COMPUTE_32F, 68)                                     \
  X(kTransposeFirst, CUBLASLT_MATMUL_DESC_TRANSA, 3)                         \
  X(kTransposeSecond, CUBLASLT_MATMUL_DESC_TRANSB, 4)                        \
  X(kTransposed, CUBLAS_OP_T, 1)                                             \
  X(kWorkspaceBytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)            \
  X(kFirstAlignment, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)          \
  X(kLastAlignment, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations.
#define HEED_CONSTANT(name, theirs, value) inline constexpr int name = value;
#define HEED_POINTER(name, parameters) Status(*name) parameters = nullptr;
// NOLINTEND(bugprone-macro-parentheses)
HEED_CUDA_CONSTANTS(HEED_CONSTANT)
struct Driver {
  HEED_DRIVER_FUNCTIONS(HEED_POINTER)
};
struct Blas {
  HEED_BLAS_FUNCTIONS(HEED_POINTER)
};
#undef HEED_CONSTANT
#undef HEED_POINTER

// Throws UserError if there is no driver, or it is too old.
const Driver& driver();
// Null if the library is not installed.
const Blas* blas();

// Throws std::runtime_error, with the driver's words, unless the status is 0.
void check(Status status);

}  // namespace heed::runtime::cuda
