#include "runtime/cuda/matmul.h"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "ir/launch.h"

namespace heed::runtime::cuda {
namespace {

void check_blas(Status status) {
  if (status != 0) throw std::runtime_error(fmt::format("cuBLASLt failed with status {}", status));
}

// Null if the library cannot start, as when it is newer than the driver.
Handle library_for(const Device& device) {
  static std::mutex mutex;
  static auto& handles = *new std::map<int, Handle>;
  const std::scoped_lock lock(mutex);
  const auto [entry, fresh] = handles.emplace(device.number, nullptr);
  if (fresh && blas() != nullptr && blas()->cublasLtCreate(&entry->second) != 0)
    entry->second = nullptr;
  return entry->second;
}

template <class... Parameters, class... Arguments>
std::shared_ptr<void> create(Status (*make)(Handle*, Parameters...), Status (*destroy)(Handle),
                             Arguments... arguments) {
  Handle handle = nullptr;
  check_blas(make(&handle, arguments...));
  return {handle, destroy};
}

}  // namespace

std::optional<Matmul> Matmul::find(const Device& device, const Matrix& left, const Matrix& right,
                                   const Matrix& result) {
  const Device::Scope scope(device);
  Matmul made;
  made.library_ = library_for(device);
  if (made.library_ == nullptr) return {};
  const Blas& api = *blas();
  made.operation_ =
      create(api.cublasLtMatmulDescCreate, api.cublasLtMatmulDescDestroy, kComputeF32, kRealF32);
  const std::array matrices{right, left, result};
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    const Matrix& matrix = matrices[i];
    made.data_[i] = matrix.data;
    made.layouts_[i] =
        create(api.cublasLtMatrixLayoutCreate, api.cublasLtMatrixLayoutDestroy,
               matrix.element == ir::Element::BF16 ? kRealBf16 : kRealF32, matrix.columns,
               matrix.rows, matrix.row_bytes / ir::byte_size(matrix.element));
    if (!matrix.transposed) continue;
    check_blas(api.cublasLtMatmulDescSetAttribute(made.operation_.get(),
                                                  i == 0 ? kTransposeFirst : kTransposeSecond,
                                                  &kTransposed, sizeof kTransposed));
  }

  const std::shared_ptr<void> wishes =
      create(api.cublasLtMatmulPreferenceCreate, api.cublasLtMatmulPreferenceDestroy);
  const auto wish = [&](int which, auto value) {
    check_blas(api.cublasLtMatmulPreferenceSetAttribute(wishes.get(), which, &value, sizeof value));
  };
  wish(kWorkspaceBytes, std::uint64_t{kWorkBytes});
  for (int which = kFirstAlignment; which <= kLastAlignment; ++which)
    wish(which, std::uint32_t{ir::gpu::kAlignment});
  int found = 0;
  const Status status = api.cublasLtMatmulAlgoGetHeuristic(
      made.library_, made.operation_.get(), made.layouts_[0].get(), made.layouts_[1].get(),
      made.layouts_[2].get(), made.layouts_[2].get(), wishes.get(), 1, &made.algorithm_, &found);
  if (status != 0 || found == 0) return {};
  return made;
}

void Matmul::launch(Handle stream, std::byte* work) const {
  constexpr float kOne = 1;
  constexpr float kZero = 0;
  check_blas(blas()->cublasLtMatmul(library_, operation_.get(), &kOne, data_[0], layouts_[0].get(),
                                    data_[1], layouts_[1].get(), &kZero, data_[2],
                                    layouts_[2].get(), data_[2], layouts_[2].get(), &algorithm_,
                                    work, needs_work() ? kWorkBytes : 0, stream));
}

}  // namespace heed::runtime::cuda
