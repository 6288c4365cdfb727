// Zeroed, page-aligned memory for arenas and parameters, on huge pages where the system has them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "ir/error.h"

namespace heed::runtime {

inline constexpr double kGibibyte = 1 << 30;

// For a batch or a model that does not fit. A caller may go on with a smaller one.
class TooLarge : public UserError {
 public:
  using UserError::UserError;
};

// The least of the machine's memory, the container's limit and the process's.
double usable_bytes();

class Memory {
 public:
  Memory() = default;
  // Throws std::bad_alloc.
  explicit Memory(std::size_t bytes);

  std::byte* data() const { return pages_.get(); }
  std::size_t size() const { return pages_ ? pages_.get_deleter().bytes : 0; }
  std::span<float> floats() const {
    return {reinterpret_cast<float*>(data()), size() / sizeof(float)};
  }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(std::byte* pages) const;
  };
  std::unique_ptr<std::byte, Unmap> pages_;
};

}  // namespace heed::runtime
