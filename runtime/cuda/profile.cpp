#include "runtime/cuda/profile.h"

namespace heed::runtime::cuda {

void run_timed(const Device& device, std::span<const Operation> operations,
               const Allocation& clocks, std::vector<KernelProfile>& profile) {
  const Device::Scope scope(device);
  std::vector<Event> events;
  for (std::size_t i = 0; i <= operations.size(); ++i) events.emplace_back(device, true);
  device.fill(clocks.data(), std::byte{0}, clocks.size());
  events[0].record();
  for (std::size_t i = 0; i < operations.size(); ++i) {
    operations[i].issue(device.stream());
    events[i + 1].record();
  }
  std::vector<std::uint64_t> cycles(profile.size());
  device.download(cycles.data(), clocks.data(), cycles.size() * sizeof cycles[0]);
  device.wait();

  for (std::size_t i = 0; i < operations.size(); ++i) {
    const double seconds = events[i + 1].seconds_since(events[i]);
    const std::vector<int>& kernels = operations[i].kernels;
    double total = 0;
    for (const int kernel : kernels) total += static_cast<double>(cycles[kernel]);
    for (const int kernel : kernels) {
      profile[kernel].seconds += total > 0 ? seconds * static_cast<double>(cycles[kernel]) / total
                                           : seconds / static_cast<double>(kernels.size());
    }
  }
}

}  // namespace heed::runtime::cuda
