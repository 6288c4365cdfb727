// Holds Heed's declarations of the driver and of cuBLASLt to NVIDIA's headers.
#include "runtime/cuda/api.h"

#include <gtest/gtest.h>

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>
#include <type_traits>

namespace heed::runtime::cuda {
namespace {

// What the calling convention sees of a type. Handles are pointers to anything.
template <class T>
std::string passed_as() {
  if constexpr (std::is_pointer_v<T>) {
    using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (std::is_void_v<Target> || std::is_class_v<Target>) {
      return "handle";
    } else {
      return passed_as<Target>() + "*";
    }
  } else {
    return (std::is_floating_point_v<T> ? "f" : "i") + std::to_string(8 * sizeof(T));
  }
}

template <class Result, class... Parameters>
std::string signature(Result (*)(Parameters...)) {
  return (passed_as<Result>() + ... + (" " + passed_as<Parameters>()));
}

// CUDA 13's cuda.h gives these names to later forms. The driver still has the first ones.
#undef cuEventElapsedTime
#undef cuStreamUpdateCaptureDependencies
// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names.
constexpr PFN_cuEventElapsedTime_v2000 cuEventElapsedTime = nullptr;
constexpr PFN_cuStreamGetCaptureInfo_v11030 cuStreamGetCaptureInfo_v2 = nullptr;
constexpr PFN_cuStreamUpdateCaptureDependencies_v11030 cuStreamUpdateCaptureDependencies = nullptr;
// NOLINTEND(readability-identifier-naming)

#define HEED_COMPARE(name, parameters) \
  EXPECT_EQ(signature(ours.name), signature(std::decay_t<decltype(name)>{})) << #name;

TEST(CudaApi, TheDriversSignaturesAreNvidias) {
  const Driver ours;
  HEED_DRIVER_FUNCTIONS(HEED_COMPARE)
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(offsetof(LaunchConfiguration, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfiguration, attribute_count), offsetof(CUlaunchConfig, numAttrs));
}

TEST(CudaApi, TheLibrarysSignaturesAreNvidias) {
  const Blas ours;
  HEED_BLAS_FUNCTIONS(HEED_COMPARE)
  EXPECT_EQ(sizeof(BlasAlgorithm), sizeof(cublasLtMatmulHeuristicResult_t));
  EXPECT_EQ(offsetof(BlasAlgorithm, workspace_bytes),
            offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize));
}

#define HEED_COMPARE_CONSTANT(name, theirs, value) EXPECT_EQ(name, static_cast<int>(theirs));

TEST(CudaApi, TheConstantsAreNvidias) { HEED_CUDA_CONSTANTS(HEED_COMPARE_CONSTANT) }

}  // namespace
}  // namespace heed::runtime::cuda
#else
TEST(CudaApi, NeedsTheToolkit) { GTEST_SKIP() << "CUDA's headers are not installed"; }
#endif
