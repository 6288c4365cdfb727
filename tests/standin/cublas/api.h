// The part of cuBLASLt's interface that the stand-in has, declared without the toolkit.
#pragma once

#include "tests/standin/driver/api.h"

namespace heed::standin {

// NOLINTNEXTLINE(performance-enum-size): the library returns an int.
enum Status : int {
  STATUS_SUCCESS = 0,
  STATUS_NOT_INITIALIZED = 1,
  STATUS_INVALID_VALUE = 7,
  STATUS_EXECUTION_FAILED = 13,
  STATUS_NOT_SUPPORTED = 15,
};

// The values of the library's enumerations.
inline constexpr int kTypeF32 = 0, kTypeBF16 = 14, kComputeF32 = 68;
inline constexpr int kTransposeA = 3, kTransposeB = 4;
inline constexpr int kMaxWorkspace = 1, kMinAlignmentA = 5, kMinAlignmentD = 8;

struct Blas;
struct Description;
struct Layout;
struct Preference;

struct Algorithm {
  std::uint64_t data[8];
};

struct Heuristic {
  Algorithm algorithm;
  std::size_t workspace_size;
  Status state;
  float waves;
  int reserved[4];
};

#define HEED_STANDIN_BLAS HEED_STANDIN_EXPORT Status

HEED_STANDIN_BLAS cublasLtCreate(Blas** blas);
HEED_STANDIN_BLAS cublasLtDestroy(Blas* blas);
HEED_STANDIN_BLAS cublasLtMatmulDescCreate(Description** description, int compute, int scale);
HEED_STANDIN_BLAS cublasLtMatmulDescDestroy(Description* description);
HEED_STANDIN_BLAS cublasLtMatmulDescSetAttribute(Description* description, int attribute,
                                                 const void* value, std::size_t size);
HEED_STANDIN_BLAS cublasLtMatrixLayoutCreate(Layout** layout, int type, std::uint64_t rows,
                                             std::uint64_t columns, std::int64_t stride);
HEED_STANDIN_BLAS cublasLtMatrixLayoutDestroy(Layout* layout);
HEED_STANDIN_BLAS cublasLtMatmulPreferenceCreate(Preference** preference);
HEED_STANDIN_BLAS cublasLtMatmulPreferenceDestroy(Preference* preference);
HEED_STANDIN_BLAS cublasLtMatmulPreferenceSetAttribute(Preference* preference, int attribute,
                                                       const void* value, std::size_t size);
HEED_STANDIN_BLAS cublasLtMatmulAlgoGetHeuristic(Blas* blas, Description* description, Layout* a,
                                                 Layout* b, Layout* c, Layout* d,
                                                 Preference* preference, int wanted,
                                                 Heuristic* results, int* found);
HEED_STANDIN_BLAS cublasLtMatmul(Blas* blas, Description* description, const void* alpha,
                                 const void* a, Layout* a_layout, const void* b, Layout* b_layout,
                                 const void* beta, const void* c, Layout* c_layout, void* d,
                                 Layout* d_layout, const Algorithm* algorithm, void* workspace,
                                 std::size_t workspace_size, Stream* stream);

}  // namespace heed::standin
