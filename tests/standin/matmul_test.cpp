// cuBLASLt multiplies column-major matrices, under the checks that kernels get.
#include "tests/standin/cublas/api.h"
#include "tests/standin/fixture.h"

namespace heed::standin {
namespace {

struct Stored {
  DevicePointer address;
  int type;
  int rows, columns, stride;
};

class Matmuls : public Standin {
 protected:
  // d = a * b + beta * d.
  Status multiply(Stored a, Stored b, Stored d, float beta = 0, std::int32_t transpose_a = 0,
                  std::int32_t transpose_b = 0) {
    Blas* blas = nullptr;
    Description* description = nullptr;
    Preference* preference = nullptr;
    std::vector<Layout*> layouts;
    cublasLtCreate(&blas);
    cublasLtMatmulDescCreate(&description, kComputeF32, kTypeF32);
    cublasLtMatmulDescSetAttribute(description, kTransposeA, &transpose_a, 4);
    cublasLtMatmulDescSetAttribute(description, kTransposeB, &transpose_b, 4);
    cublasLtMatmulPreferenceCreate(&preference);
    for (const Stored& x : {a, b, d}) {
      cublasLtMatrixLayoutCreate(&layouts.emplace_back(), x.type, x.rows, x.columns, x.stride);
    }
    Heuristic heuristic = {};
    int found = 0;
    Status status =
        cublasLtMatmulAlgoGetHeuristic(blas, description, layouts[0], layouts[1], layouts[2],
                                       layouts[2], preference, 1, &heuristic, &found);
    const float alpha = 1;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto pointer = [](DevicePointer address) { return reinterpret_cast<void*>(address); };
    if (found == 1) {
      status = cublasLtMatmul(blas, description, &alpha, pointer(a.address), layouts[0],
                              pointer(b.address), layouts[1], &beta, pointer(d.address), layouts[2],
                              pointer(d.address), layouts[2], &heuristic.algorithm,
                              pointer(workspace), workspace != 0 ? 256 : 0, stream);
    }
    for (Layout* layout : layouts) cublasLtMatrixLayoutDestroy(layout);
    cublasLtMatmulPreferenceDestroy(preference);
    cublasLtMatmulDescDestroy(description);
    cublasLtDestroy(blas);
    return status;
  }
  Stored square(DevicePointer address) { return {address, kTypeF32, 2, 2, 2}; }

  DevicePointer workspace = 0;
};

TEST_F(Matmuls, TransposeStrideAndAccumulate) {
  const Stored a{upload<float>({1, 2, -1, 3, 4, -1, 5, 6}), kTypeF32, 2, 3, 3};
  const Stored b{upload<float>({1, 10, 100}), kTypeF32, 3, 1, 3};
  const Stored d{out, kTypeF32, 2, 1, 2};
  EXPECT_EQ(multiply(a, b, d), STATUS_SUCCESS);
  EXPECT_THAT(download<float>(out, 2), ElementsAre(531, 642));
  EXPECT_EQ(multiply(a, {b.address, kTypeF32, 1, 3, 1}, d, 2, 0, 1), STATUS_SUCCESS);
  EXPECT_THAT(download<float>(out, 2), ElementsAre(3 * 531, 3 * 642));
  EXPECT_EQ(multiply(a, {b.address, kTypeF32, 2, 1, 2}, {out, kTypeF32, 3, 1, 3}, 0, 1),
            STATUS_SUCCESS);
  EXPECT_THAT(download<float>(out, 3), ElementsAre(21, 43, 65));
}

TEST_F(Matmuls, BFloat16SumsInF32) {
  // 256 * 256 + 1 * 1.
  const Stored x{upload<std::uint16_t>({0x4380, 0x3f80}), kTypeBF16, 2, 1, 2};
  EXPECT_EQ(multiply(x, x, {out, kTypeF32, 1, 1, 1}, 0, 1), STATUS_SUCCESS);
  EXPECT_THAT(download<float>(out, 1), ElementsAre(65537));
  EXPECT_EQ(multiply(x, x, {out, kTypeBF16, 1, 1, 1}, 0, 1), STATUS_SUCCESS);
  EXPECT_THAT(download<std::uint16_t>(out, 1), ElementsAre(0x4780));
}

TEST_F(Matmuls, RefusalsAndFaults) {
  EXPECT_EQ(multiply(square(in), {in, kTypeF32, 3, 2, 3}, square(out)), STATUS_INVALID_VALUE);
  EXPECT_THAT(messages(), HasSubstr("the shapes do not agree"));
  EXPECT_EQ(multiply(square(in), {in, kTypeBF16, 2, 2, 2}, square(out)), STATUS_NOT_SUPPORTED);
  EXPECT_THAT(messages(), HasSubstr("mixture of types"));
  EXPECT_EQ(multiply(square(in + 4), square(in), square(out)), STATUS_NOT_SUPPORTED);
  EXPECT_THAT(messages(), HasSubstr("less aligned"));
  multiply(square(in), square(in), square(out), 1);
  EXPECT_THAT(fault(), HasSubstr("column 0 of C: read of unwritten memory"));
  multiply(square(in), square(in), square(out + 4 * kWords - 8));
  EXPECT_THAT(fault(), HasSubstr("column 1 of D: out of bounds"));
}

TEST_F(Matmuls, NodesThatShareAWorkspaceRace) {
  cuMemAlloc_v2(&workspace, 256);
  cuStreamBeginCapture_v2(stream, kCaptureGlobal);
  multiply(square(in), square(in), square(out));
  cuStreamUpdateCaptureDependencies(stream, nullptr, 0, kSetDependencies);
  multiply(square(in), square(in), square(out + 16));
  Graph* graph = nullptr;
  GraphExec* exec = nullptr;
  cuStreamEndCapture(stream, &graph);
  cuGraphInstantiateWithFlags(&exec, graph, 0);
  cuGraphLaunch(exec, stream);
  EXPECT_THAT(fault(), HasSubstr("node 1 (cublasLtMatmul) writes offset 0 of the 256 bytes"));
}

}  // namespace
}  // namespace heed::standin
