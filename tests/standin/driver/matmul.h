// The one call by which the stand-in's cuBLASLt reaches its driver.
#pragma once

#include <cstdint>

#include "tests/standin/driver/api.h"

namespace heed::standin {

// In column-major order.
struct Matrix {
  DevicePointer address;
  bool bf16;  // Or f32.
  std::uint64_t rows;
  std::uint64_t columns;
  std::uint64_t stride;
  bool transposed;
};

inline std::uint64_t element_size(const Matrix& matrix) { return matrix.bf16 ? 2 : 4; }

// d = alpha * a * b + beta * c, where c is not read if beta is zero.
struct Matmul {
  Matrix a, b, c, d;
  float alpha;
  float beta;
  DevicePointer workspace;
  std::size_t workspace_size;
};

HEED_STANDIN_CALL heedStandinMatmul(const Matmul* matmul, Stream* handle);

}  // namespace heed::standin
