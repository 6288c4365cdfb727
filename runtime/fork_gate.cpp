#include "runtime/fork_gate.h"

#include <pthread.h>

#include <utility>

namespace heed::runtime::fork_gate {
namespace {

// With std::shared_mutex, calls that overlap could keep a fork waiting for ever.
pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
thread_local bool within = false;

}  // namespace

void enter() {
  if (!std::exchange(within, true)) pthread_rwlock_rdlock(&gate);
}

bool leave() { return std::exchange(within, false) && pthread_rwlock_unlock(&gate) == 0; }

void close() { pthread_rwlock_wrlock(&gate); }
void open_in_parent() { pthread_rwlock_unlock(&gate); }
void open_in_child() { gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP; }

}  // namespace heed::runtime::fork_gate
