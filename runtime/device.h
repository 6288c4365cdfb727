// Memory that is not the host's, as tensors see it. runtime/cuda has the one kind that there is.
#pragma once

#include <cstddef>

namespace heed::runtime {

// Work on a device runs in the order in which it was asked for, while the host goes on.
class Device {
 public:
  virtual ~Device() = default;

  // `from` may be changed as soon as this returns, unless it is pinned.
  virtual void upload(std::byte* to, const void* from, std::size_t bytes) const = 0;
  // `to` is ready after `wait`.
  virtual void download(void* to, const std::byte* from, std::size_t bytes) const = 0;
  virtual void fill(std::byte* to, std::byte value, std::size_t bytes) const = 0;
  virtual void wait() const = 0;

  int number = 0;
};

}  // namespace heed::runtime
