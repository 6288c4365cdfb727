#include "toolkit/train/parameter_block.h"

#include <algorithm>

namespace heed::toolkit {
namespace {

constexpr std::int64_t kAlignment = 16;  // Floats in a cache line.
constexpr std::int64_t kRowFloats = 1024;

}  // namespace

ParameterBlock::ParameterBlock(driver::Parameters parameters, const runtime::cuda::Device* device)
    : parameters_(std::move(parameters)), offsets_(parameters_.size()), device_(device) {
  std::int64_t floats = 0;
  for (const bool frozen : {false, true}) {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].frozen != frozen) continue;
      offsets_[i] = floats;
      floats += ir::round_up(ir::element_count(parameters_[i].shape), kAlignment);
    }
    if (!frozen) trained_floats_ = floats = std::max(ir::round_up(floats, kRowFloats), kRowFloats);
  }
  auto& [host, resident] = *storage_;
  host = runtime::Memory(floats * sizeof(float));
  if (device == nullptr) return;
  resident = runtime::cuda::Allocation(*device, host.size(), "a copy of the parameters");
  device->fill(resident.data(), std::byte{0}, resident.size());
}

void ParameterBlock::upload() const {
  if (device_ != nullptr) device_->upload(storage_->resident.data(), data(), storage_->host.size());
}

void ParameterBlock::download() const {
  if (device_ == nullptr) return;
  device_->download(data(), storage_->resident.data(), storage_->host.size());
  device_->wait();
}

runtime::View ParameterBlock::view(std::int64_t first) const {
  std::byte* start = device_ != nullptr ? storage_->resident.data() : storage_->host.data();
  return {start + first * sizeof(float), {}, device_ != nullptr};
}

runtime::Tensors ParameterBlock::tensors(const runtime::cuda::Device* device,
                                         const std::string& prefix) const {
  std::byte* start = device != nullptr ? storage_->resident.data() : storage_->host.data();
  runtime::Tensors all;
  for (std::size_t i = 0; i < parameters_.size(); ++i)
    all[prefix + parameters_[i].name] = {runtime::DType::F32,
                                         parameters_[i].shape,
                                         {},
                                         start + offsets_[i] * sizeof(float),
                                         storage_,
                                         device};
  return all;
}

std::span<float> ParameterBlock::values(std::size_t parameter) const {
  return storage_->host.floats().subspan(offsets_[parameter],
                                         ir::element_count(parameters_[parameter].shape));
}

ir::Shape ParameterBlock::trained_shape() const {
  return {trained_floats_ / kRowFloats, kRowFloats};
}

void ParameterBlock::initialise(std::uint64_t seed) {
  for (std::size_t i = 0; i < parameters_.size(); ++i)
    driver::initialise(parameters_[i], seed, values(i));
}

void ParameterBlock::load(const runtime::Tensors& values) {
  for (std::size_t i = 0; i < parameters_.size(); ++i) load(i, values.at(parameters_[i].name));
}

void ParameterBlock::load(std::size_t parameter, const runtime::Tensor& value) {
  copy(value, {runtime::DType::F32,
               parameters_[parameter].shape,
               {},
               std::as_writable_bytes(values(parameter)).data()});
}

}  // namespace heed::toolkit
