// Measures the arithmetic peak of the cores that this process may use: independent multiply-adds on
// registers, and nothing else. Prints operations a second as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "backend/target.h"
#include "runtime/thread_pool.h"

namespace {

using heed::runtime::ThreadPool;

constexpr std::int64_t kRounds = 10'000'000;
constexpr int kChains = 14;  // More than latency times units, on any processor.

// Registers 0 to 13 accumulate products of registers 14 and 15. Real data draws more power than
// zeros, so on a processor that then slows down, this peak is out of reach.
#define HEED_CHAINS(instruction, width)                                                           \
  [](const void*, std::int64_t, int) {                                                            \
    std::int64_t rounds = kRounds;                                                                \
    asm volatile("vzeroall\n1:\n.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13\n" instruction " %%" width \
                 "14, %%" width "15, %%" width "\\n\n.endr\ndec %0\njnz 1b\nvzeroupper"           \
                 : "+r"(rounds));                                                                 \
  }

double rate(ThreadPool::Work work, int operations_each) {
  ThreadPool pool(heed::runtime::available_cores());
  double best = 0;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    pool.run(pool.size(), work, nullptr);
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(kRounds * kChains * operations_each * pool.size()) /
                              spent.count());
  }
  return best;
}

}  // namespace

int main() try {
  const heed::backend::Target host = heed::backend::find_target("native");
  fmt::print("{{\"f32\": {}", host.lanes == 16 ? rate(HEED_CHAINS("vfmadd231ps", "zmm"), 32)
                                               : rate(HEED_CHAINS("vfmadd231ps", "ymm"), 16));
  if (host.native_bf16) fmt::print(", \"bf16\": {}", rate(HEED_CHAINS("vdpbf16ps", "zmm"), 64));
  fmt::print("}}\n");
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
