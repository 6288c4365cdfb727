#include "runtime/cuda/api.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <optional>

#include "ir/error.h"

namespace heed::runtime::cuda {
namespace {

// The first whose PTX has sm_90.
constexpr int kOldestDriver = 11080;

template <class Function>
bool find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

#define HEED_FIND(name, parameters) found &= find(library, #name, functions.name);

Driver load_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) {
    throw UserError(
        fmt::format("--device cuda needs NVIDIA's driver, and there is none here ({})", dlerror()));
  }
  Driver functions;
  bool found = true;
  HEED_DRIVER_FUNCTIONS(HEED_FIND)
  int version = 0;
  if (!found || (functions.cuDriverGetVersion(&version) == 0 && version < kOldestDriver))
    throw UserError("NVIDIA's driver is too old; --device cuda needs version 520 or later");
  return functions;
}

std::optional<Blas> load_blas() {
  for (const char* name : {"libcublasLt.so.13", "libcublasLt.so.12"}) {
    void* library = dlopen(name, RTLD_NOW);
    if (library == nullptr) continue;
    Blas functions;
    bool found = true;
    HEED_BLAS_FUNCTIONS(HEED_FIND)
    if (found) return functions;
  }
  return {};
}

}  // namespace

const Driver& driver() {
  static const Driver functions = load_driver();
  return functions;
}

const Blas* blas() {
  static const std::optional<Blas> functions = load_blas();
  return functions ? &*functions : nullptr;
}

void check(Status status) {
  if (status == 0) return;
  const char* words = nullptr;
  driver().cuGetErrorString(status, &words);
  throw std::runtime_error(
      fmt::format("the GPU failed: {} (CUDA error {})", words != nullptr ? words : "?", status));
}

}  // namespace heed::runtime::cuda
