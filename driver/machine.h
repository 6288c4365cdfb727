// What a user can say about the threads, the precision and the device.
#pragma once

#include <optional>
#include <string>

#include "driver/compile.h"
#include "runtime/thread_pool.h"

namespace heed::runtime {

struct Machine {
  int threads = available_cores();
  std::optional<Precision> precision;
  std::string cpu;
  std::optional<int> gpu;

  CompileOptions compile_options(Precision usual = Precision::Auto) const {
    return {.precision = precision.value_or(usual),
            .cpu = cpu,
            .cache = default_cache_folder(),
            .gpu = gpu};
  }
};

}  // namespace heed::runtime
