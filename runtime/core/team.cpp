#include "runtime/core/team.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <utility>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace heed::runtime {
namespace {

// A kernel follows the last within microseconds, so a worker first spins, then gives its core to
// whoever else wants it, and sleeps only when the caller has turned to something else.
constexpr int kWorkerSpins = 5000;
constexpr int kWorkerYields = 2000;
// The others can do without a worker, but not without the caller. It outlasts any one task before
// it yields, which on a busy machine costs a whole time slice.
constexpr int kCallerSpins = 30000;

void relax(bool spin) {
  if (!spin) return std::this_thread::yield();
#if defined(__x86_64__)
  _mm_pause();
#endif
}

// Denormals take a hundred cycles on some processors, and saturated gates produce many.
class FlushDenormals {
 public:
  FlushDenormals() { write(saved_ | kFlush); }
  ~FlushDenormals() { write(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr unsigned kFlush = 0x8040;  // MXCSR.FTZ and MXCSR.DAZ
  static void write(unsigned state) { _mm_setcsr(state); }
  unsigned saved_ = _mm_getcsr();
#else
  static constexpr unsigned kFlush = 0;
  static void write(unsigned) {}
  unsigned saved_ = 0;
#endif
};

constexpr std::uint64_t kHighOne = std::uint64_t{1} << 32;

}  // namespace

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Team::Team(int threads, Lender lender)
    : shares_(std::max(threads, 1)), lender_(std::move(lender)), process_(getpid()) {
  for (int thread = 1; thread < threads && !lender_; ++thread)
    workers_.emplace_back(&Team::serve, this, thread);
}

Team::~Team() {
  dismiss();
  for (std::thread& worker : workers_) {
    // A forked child has the handles but not the threads, and must forget them untouched.
    if (getpid() != process_) new (&worker) std::thread;
    if (worker.joinable()) worker.join();
  }
}

void Team::dismiss() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
}

void Team::assemble(const std::function<void()>& job) {
  if (!lender_ || size() == 1) return job();
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> next = 1;
  std::exception_ptr thrown;
  stopping_ = false;
  lender_(size(), [&] {
    if (std::this_thread::get_id() != caller) return serve(next++);
    try {
      job();
    } catch (...) {
      thrown = std::current_exception();
    }
    dismiss();
  });
  if (thrown) std::rethrow_exception(thrown);
}

void Team::run(std::int64_t tasks, Work work, const void* context) {
  const FlushDenormals flush;
  if (tasks == 1 || size() == 1) {
    for (std::int64_t task = 0; task < tasks; ++task) work(context, task, 0);
    return;
  }
  work_ = work;
  context_ = context;
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (int thread = 0; thread < size(); ++thread) {
    const std::uint64_t begin = (tasks * thread + size() - 1) / size();
    const std::uint64_t end = (tasks * (thread + 1) + size() - 1) / size();
    shares_[thread].range.store(end * kHighOne + begin, std::memory_order_release);
  }
  ++round_;
  round_.notify_all();
  drain(0);
  for (int attempt = 0; unfinished_.load(std::memory_order_acquire) != 0;) {
    relax(attempt < kCallerSpins);
    attempt = std::min(attempt + 1, kCallerSpins);
  }
}

void Team::serve(int thread) {
  const FlushDenormals flush;
  for (std::uint32_t seen = 0; !stopping_;) {
    for (int attempt = 0; attempt < kWorkerSpins + kWorkerYields && round_ == seen; ++attempt) {
      relax(attempt < kWorkerSpins);
    }
    round_.wait(seen);
    seen = round_;
    drain(thread);
  }
}

void Team::drain(int thread) {
  std::int64_t done = 0;
  for (int i = 0; i < size(); ++i) {
    std::atomic<std::uint64_t>& share = shares_[(thread + i) % size()].range;
    for (std::uint64_t range = share; range % kHighOne < range / kHighOne;) {
      if (!share.compare_exchange_weak(range, i == 0 ? range + 1 : range - kHighOne)) continue;
      // The claim keeps the round open, so `work_` is this round's.
      work_(context_, static_cast<std::int64_t>(i == 0 ? range % kHighOne : range / kHighOne - 1),
            thread);
      ++done;
      range = share;
    }
  }
  if (done != 0) unfinished_.fetch_sub(done, std::memory_order_acq_rel);
}

}  // namespace heed::runtime
