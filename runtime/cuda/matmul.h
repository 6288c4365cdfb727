// One product by cuBLASLt.
#pragma once

#include <optional>

#include "ir/type.h"
#include "runtime/cuda/device.h"

namespace heed::runtime::cuda {

// Row-major.
struct Matrix {
  std::byte* data = nullptr;
  ir::Element element = ir::Element::F32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_bytes = 0;
  bool transposed = false;
};

class Matmul {
 public:
  static constexpr std::size_t kWorkBytes = 32 << 20;

  // result = left x right. Nothing if the library is not installed, or has no way to do it.
  static std::optional<Matmul> find(const Device& device, const Matrix& left, const Matrix& right,
                                    const Matrix& result);

  void launch(Handle stream, std::byte* work) const;
  bool needs_work() const { return algorithm_.workspace_bytes > 0; }

 private:
  Matmul() = default;

  Handle library_ = nullptr;
  std::shared_ptr<void> operation_;
  // The library's matrices are column-major, so it is given right' x left' = result'.
  std::array<std::shared_ptr<void>, 3> layouts_;
  std::array<std::byte*, 3> data_{};
  BlasAlgorithm algorithm_{};
};

}  // namespace heed::runtime::cuda
