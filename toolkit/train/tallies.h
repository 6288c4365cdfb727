// The few numbers of a training step that both its programs and the host want. On a GPU they stay
// there, so that the update can follow the gradient without waiting for the host.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/cuda/device.h"
#include "runtime/executable.h"
#include "runtime/memory.h"

namespace heed::toolkit {

class Tallies {
 public:
  enum class Name : std::uint8_t { Loss, CrossEntropy, SquaredNorm };

  // `device` may be null.
  explicit Tallies(const runtime::cuda::Device* device);

  runtime::View view(Name name) const;
  // Asks for them as they will be when the programs that have been started end.
  void request();
  // Waits for the answer.
  double read(Name name) const;

 private:
  const runtime::cuda::Device* device_;
  runtime::Memory host_;
  runtime::cuda::Allocation resident_;
  runtime::cuda::Allocation fetched_;
  std::optional<runtime::cuda::Event> arrived_;
};

}  // namespace heed::toolkit
