// Multiplies matrices for cuBLASLt, with the checks of memory that a kernel gets.
#include "tests/standin/driver/matmul.h"

#include <cstring>

#include "tests/standin/driver/driver.h"
#include "tests/standin/ptx/floats.h"

namespace heed::standin {
namespace {

// The bytes of one stored column.
std::uint8_t* touch_column(Machine& machine, const Matrix& matrix, char name, std::size_t column,
                           bool writes) {
  const std::size_t size = matrix.rows * element_size(matrix);
  const Address address = matrix.address + column * matrix.stride * element_size(matrix);
  Region* region = machine.memory.find(address);
  if (region == nullptr || !region->holds(address, size)) {
    fault(ERROR_ILLEGAL_ADDRESS, "cublasLtMatmul, column %zu of %c: %s", column, name,
          machine.memory.describe_stray(address, size).c_str());
  }
  const std::size_t offset = address - region->base;
  if (machine.graph != nullptr) {
    machine.graph->touch(*region, offset, size, writes ? Footprint::kWrite : 0);
  }
  std::uint8_t* written = region->written + offset;
  if (writes) std::memset(written, 1, size);
  if (const auto* gap = static_cast<std::uint8_t*>(std::memchr(written, 0, size))) {
    fault(ERROR_LAUNCH_FAILED,
          "cublasLtMatmul, row %zu, column %zu of %c: read of unwritten memory",
          (gap - written) / element_size(matrix), column, name);
  }
  return region->bytes + offset;
}

// Dense, column-major, and transposed if it is to be.
std::vector<float> gather(Machine& machine, const Matrix& matrix, char name) {
  std::vector<float> values(matrix.rows * matrix.columns);
  for (std::size_t column = 0; column < matrix.columns && matrix.rows > 0; ++column) {
    const std::uint8_t* bytes = touch_column(machine, matrix, name, column, false);
    for (std::size_t row = 0; row < matrix.rows; ++row) {
      values[matrix.transposed ? row * matrix.columns + column : column * matrix.rows + row] =
          matrix.bf16 ? from_bf16(reinterpret_cast<const U16*>(bytes)[row])
                      : reinterpret_cast<const float*>(bytes)[row];
    }
  }
  return values;
}

// The real library may use all of its workspace, so products that share one must be ordered.
void claim_workspace(Machine& machine, const Matmul& matmul) {
  if (matmul.workspace_size == 0) return;
  Region& region = machine.memory.locate(matmul.workspace, matmul.workspace_size);
  if (machine.graph == nullptr) return;
  // Its two ends stand for the whole, which may be many megabytes.
  const std::size_t offset = matmul.workspace - region.base;
  machine.graph->touch(region, offset, 1, Footprint::kWrite);
  machine.graph->touch(region, offset + matmul.workspace_size - 1, 1, Footprint::kWrite);
}

void multiply(Machine& machine, const Matmul& matmul) {
  claim_workspace(machine, matmul);
  const std::size_t m = matmul.d.rows;
  const std::size_t k = matmul.a.transposed ? matmul.a.rows : matmul.a.columns;
  const std::vector<float> a = gather(machine, matmul.a, 'A');
  const std::vector<float> b = gather(machine, matmul.b, 'B');
  const std::vector<float> c =
      matmul.beta != 0 ? gather(machine, matmul.c, 'C') : std::vector<float>();
  for (std::size_t column = 0; column < matmul.d.columns && m > 0; ++column) {
    std::vector<float> sums(m);
    for (std::size_t i = 0; i < k; ++i) {
      const float factor = b[column * k + i];
      for (std::size_t row = 0; row < m; ++row) sums[row] += a[i * m + row] * factor;
    }
    std::uint8_t* bytes = touch_column(machine, matmul.d, 'D', column, true);
    for (std::size_t row = 0; row < m; ++row) {
      const float value =
          matmul.alpha * sums[row] + (c.empty() ? 0 : matmul.beta * c[column * m + row]);
      if (matmul.d.bf16) {
        reinterpret_cast<U16*>(bytes)[row] = to_bf16(value);
      } else {
        reinterpret_cast<float*>(bytes)[row] = value;
      }
    }
  }
}

}  // namespace

Result heedStandinMatmul(const Matmul* matmul, Stream* handle) {
  return on_device("cublasLtMatmul", [&](Device& device) {
    const auto run = [copy = *matmul](Machine& machine, std::vector<Span>&) {
      multiply(machine, copy);
    };
    device.submit(device.stream(handle), {"cublasLtMatmul", run});
  });
}

}  // namespace heed::standin
