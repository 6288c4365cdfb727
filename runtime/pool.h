// Objects that take one caller at a time, lent to as many callers as come.
#pragma once

#include <list>
#include <mutex>
#include <utility>

namespace heed::runtime {

// It holds as many objects as were ever on loan at once, and must outlive its loans.
template <class T>
class Pool {
 public:
  class Loan {
   public:
    // Takes the object that came back last, whose memory is warmest, or makes one of `arguments`.
    template <class... Arguments>
    explicit Loan(Pool& pool, Arguments&&... arguments) : pool_(pool) {
      const std::scoped_lock lock(pool.mutex_);
      if (pool.idle_.empty()) pool.idle_.emplace_front(std::forward<Arguments>(arguments)...);
      held_.splice(held_.begin(), pool.idle_, pool.idle_.begin());
    }
    ~Loan() {
      const std::scoped_lock lock(pool_.mutex_);
      pool_.idle_.splice(pool_.idle_.begin(), held_);
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    T& operator*() { return held_.front(); }
    T* operator->() { return &held_.front(); }

   private:
    Pool& pool_;
    std::list<T> held_;  // A list, so that giving back cannot fail.
  };

 private:
  std::mutex mutex_;
  std::list<T> idle_;
};

}  // namespace heed::runtime
