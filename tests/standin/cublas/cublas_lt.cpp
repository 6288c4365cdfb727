// cuBLASLt's descriptors and its rules for them. The driver does the arithmetic.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

#include "tests/standin/cublas/api.h"
#include "tests/standin/driver/matmul.h"

namespace heed::standin {

struct Blas {};

struct Description {
  bool transposed[2] = {};
};

struct Layout {
  Matrix matrix;
};

struct Preference {
  std::uint64_t workspace = 0;
  std::array<std::uint32_t, 4> alignments = {256, 256, 256, 256};
};

namespace {

// What the real library's fastest kernels ask for.
constexpr std::uint32_t kVectorBytes = 16;

Status turn_down(Status status, const char* why) {
  std::fprintf(stderr, "CUDA stand-in: cuBLASLt refused: %s\n", why);
  return status;
}

// Fills in the shapes of a product.
Status describe(const Blas* blas, const Description* description,
                const std::array<const Layout*, 4>& layouts, Matmul& matmul) {
  if (blas == nullptr) return turn_down(STATUS_NOT_INITIALIZED, "there is no handle");
  if (description == nullptr || std::ranges::count(layouts, nullptr) != 0) {
    return turn_down(STATUS_INVALID_VALUE, "a descriptor is missing");
  }
  matmul = {layouts[0]->matrix, layouts[1]->matrix, layouts[2]->matrix, layouts[3]->matrix};
  matmul.a.transposed = description->transposed[0];
  matmul.b.transposed = description->transposed[1];
  const auto rows = [](const Matrix& x) { return x.transposed ? x.columns : x.rows; };
  const auto columns = [](const Matrix& x) { return x.transposed ? x.rows : x.columns; };
  const Matrix& d = matmul.d;
  if (rows(matmul.a) != d.rows || columns(matmul.a) != rows(matmul.b) ||
      columns(matmul.b) != d.columns || matmul.c.rows != d.rows || matmul.c.columns != d.columns) {
    return turn_down(STATUS_INVALID_VALUE, "the shapes do not agree");
  }
  for (const Layout* layout : layouts) {
    if (layout->matrix.stride < std::max<std::uint64_t>(layout->matrix.rows, 1)) {
      return turn_down(STATUS_INVALID_VALUE, "a leading dimension is less than the rows");
    }
  }
  if (matmul.a.bf16 != matmul.b.bf16 || matmul.c.bf16 != d.bf16 || (d.bf16 && !matmul.a.bf16)) {
    return turn_down(STATUS_NOT_SUPPORTED, "no kernel has this mixture of types");
  }
  return STATUS_SUCCESS;
}

template <class T>
Status read_attribute(const void* value, std::size_t size, T& result) {
  if (value == nullptr || size != sizeof(T)) {
    return turn_down(STATUS_INVALID_VALUE, "an attribute has the wrong size");
  }
  std::memcpy(&result, value, size);
  return STATUS_SUCCESS;
}

template <class T>
Status create(T** handle, const T& value = {}) {
  if (handle == nullptr) return STATUS_INVALID_VALUE;
  *handle = new T(value);
  return STATUS_SUCCESS;
}

template <class T>
Status destroy(T* handle) {
  delete handle;
  return STATUS_SUCCESS;
}

}  // namespace

Status cublasLtCreate(Blas** blas) { return create(blas); }
Status cublasLtDestroy(Blas* blas) { return destroy(blas); }
Status cublasLtMatmulDescDestroy(Description* description) { return destroy(description); }
Status cublasLtMatrixLayoutDestroy(Layout* layout) { return destroy(layout); }
Status cublasLtMatmulPreferenceCreate(Preference** preference) { return create(preference); }
Status cublasLtMatmulPreferenceDestroy(Preference* preference) { return destroy(preference); }

Status cublasLtMatmulDescCreate(Description** description, int compute, int scale) {
  if (compute != kComputeF32 || scale != kTypeF32) {
    return turn_down(STATUS_NOT_SUPPORTED, "the stand-in computes and scales only in f32");
  }
  return create(description);
}

Status cublasLtMatmulDescSetAttribute(Description* description, int attribute, const void* value,
                                      std::size_t size) {
  if (attribute != kTransposeA && attribute != kTransposeB) {
    return turn_down(STATUS_NOT_SUPPORTED, "the stand-in does not know the attribute");
  }
  std::int32_t operation = 0;
  const Status status = read_attribute(value, size, operation);
  description->transposed[attribute - kTransposeA] = operation != 0;
  return status;
}

Status cublasLtMatrixLayoutCreate(Layout** layout, int type, std::uint64_t rows,
                                  std::uint64_t columns, std::int64_t stride) {
  if (type != kTypeF32 && type != kTypeBF16) {
    return turn_down(STATUS_NOT_SUPPORTED, "the stand-in knows only f32 and bf16");
  }
  if (stride < 0) return turn_down(STATUS_INVALID_VALUE, "the leading dimension is negative");
  return create(layout,
                {{0, type == kTypeBF16, rows, columns, static_cast<std::uint64_t>(stride)}});
}

Status cublasLtMatmulPreferenceSetAttribute(Preference* preference, int attribute,
                                            const void* value, std::size_t size) {
  if (attribute == kMaxWorkspace) return read_attribute(value, size, preference->workspace);
  if (attribute < kMinAlignmentA || attribute > kMinAlignmentD) {
    return turn_down(STATUS_NOT_SUPPORTED, "the stand-in does not know the attribute");
  }
  return read_attribute(value, size, preference->alignments[attribute - kMinAlignmentA]);
}

// The algorithm is as demanding as the preference allows: it holds the alignment that it needs of
// each matrix, and then the size of its workspace.
Status cublasLtMatmulAlgoGetHeuristic(Blas* blas, Description* description, Layout* a, Layout* b,
                                      Layout* c, Layout* d, Preference* preference, int wanted,
                                      Heuristic* results, int* found) {
  if (preference == nullptr || wanted <= 0 || results == nullptr || found == nullptr) {
    return turn_down(STATUS_INVALID_VALUE, "there is no preference, or no room for a result");
  }
  *found = 0;
  Matmul matmul = {};
  const std::array<const Layout*, 4> layouts = {a, b, c, d};
  if (const Status status = describe(blas, description, layouts, matmul)) return status;
  *results = {.workspace_size = preference->workspace, .state = STATUS_SUCCESS, .waves = 1};
  for (int i = 0; i < 4; ++i) {
    const Matrix& matrix = layouts[i]->matrix;
    const std::uint64_t all =
        matrix.stride * element_size(matrix) | preference->alignments[i] | kVectorBytes;
    results->algorithm.data[i] = all & -all;
  }
  results->algorithm.data[4] = preference->workspace;
  *found = 1;
  return STATUS_SUCCESS;
}

Status cublasLtMatmul(Blas* blas, Description* description, const void* alpha, const void* a,
                      Layout* a_layout, const void* b, Layout* b_layout, const void* beta,
                      const void* c, Layout* c_layout, void* d, Layout* d_layout,
                      const Algorithm* algorithm, void* workspace, std::size_t workspace_size,
                      Stream* stream) {
  Matmul matmul = {};
  if (const Status status =
          describe(blas, description, {a_layout, b_layout, c_layout, d_layout}, matmul)) {
    return status;
  }
  if (alpha == nullptr || beta == nullptr) return turn_down(STATUS_INVALID_VALUE, "no scale");
  std::memcpy(&matmul.alpha, alpha, sizeof(float));
  std::memcpy(&matmul.beta, beta, sizeof(float));
  const std::array<const void*, 4> pointers = {a, b, c, d};
  const std::array matrices = {&matmul.a, &matmul.b, &matmul.c, &matmul.d};
  for (int i = 0; i < 4; ++i) {
    const DevicePointer address = matrices[i]->address =
        reinterpret_cast<DevicePointer>(pointers[i]);
    const std::uint64_t needed = algorithm != nullptr ? algorithm->data[i] : 0;
    if (address % std::max(needed, element_size(*matrices[i])) != 0) {
      return turn_down(STATUS_NOT_SUPPORTED, "a matrix is less aligned than the preference said");
    }
  }
  if (c == d && matmul.c.stride != matmul.d.stride) {
    return turn_down(STATUS_INVALID_VALUE, "C and D are in one place but have two layouts");
  }
  if (d == a || d == b) return turn_down(STATUS_INVALID_VALUE, "D overwrites a factor");
  matmul.workspace = reinterpret_cast<DevicePointer>(workspace);
  matmul.workspace_size = workspace_size;
  if (matmul.workspace % 256 != 0 ||
      (algorithm != nullptr && workspace_size < algorithm->data[4])) {
    return turn_down(STATUS_INVALID_VALUE, "the workspace is too small, or not aligned to 256");
  }
  return heedStandinMatmul(&matmul, stream) == SUCCESS ? STATUS_SUCCESS : STATUS_EXECUTION_FAILED;
}

}  // namespace heed::standin
