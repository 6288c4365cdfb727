#include "toolkit/train/tallies.h"

#include "ir/launch.h"

namespace heed::toolkit {
namespace {

constexpr std::size_t offset_of(Tallies::Name name) {
  return static_cast<std::size_t>(name) * ir::gpu::kAlignment;
}
constexpr std::size_t kBytes = offset_of(Tallies::Name::SquaredNorm) + sizeof(float);

}  // namespace

Tallies::Tallies(const runtime::cuda::Device* device)
    : device_(device), host_(device == nullptr ? kBytes : 0) {
  if (device == nullptr) return;
  resident_ = runtime::cuda::Allocation(*device, kBytes, "the loss");
  fetched_ = runtime::cuda::Allocation(*device, kBytes, "the loss",
                                       runtime::cuda::Allocation::Place::Pinned);
  device->fill(resident_.data(), std::byte{0}, kBytes);
  arrived_.emplace(*device);
}

runtime::View Tallies::view(Name name) const {
  return {(arrived_ ? resident_.data() : host_.data()) + offset_of(name), {}, device_ != nullptr};
}

void Tallies::request() {
  if (!arrived_) return;
  device_->download(fetched_.data(), resident_.data(), kBytes);
  arrived_->record();
}

double Tallies::read(Name name) const {
  if (arrived_) arrived_->wait();
  return *reinterpret_cast<const float*>((arrived_ ? fetched_.data() : host_.data()) +
                                         offset_of(name));
}

}  // namespace heed::toolkit
