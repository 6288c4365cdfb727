// One value for each element of some parameters, in one block: the weights in training, their
// gradients, or an optimiser's state.
#pragma once

#include "driver/parameters.h"
#include "runtime/cuda/device.h"
#include "runtime/memory.h"

namespace heed::toolkit {

// The trained parameters come first, with zeros between them, so that an optimiser can treat them
// as one matrix whatever the model. A block of the trained ones alone has the same layout.
class ParameterBlock {
 public:
  // All zero. With a device, programs use a copy that lies there, and all else here is about the
  // host's.
  explicit ParameterBlock(driver::Parameters parameters,
                          const runtime::cuda::Device* device = nullptr);
  ParameterBlock(ParameterBlock&&) = default;
  // For the trained parameters alone, on the same device.
  ParameterBlock trained_like() const {
    return ParameterBlock(driver::trained(parameters_), device_);
  }

  const runtime::cuda::Device* device() const { return device_; }
  // Make one copy equal to the other. Without a device they do nothing.
  void upload() const;
  void download() const;

  // As programs see the block, from the float `first` on.
  runtime::View view(std::int64_t first) const;
  // The same for each parameter. These keep the block's memory alive, as the next do.
  runtime::Tensors tensors() const { return tensors(device_, ""); }
  // The host's copy, with `prefix` before each name.
  runtime::Tensors host_tensors(const std::string& prefix = "") const {
    return tensors(nullptr, prefix);
  }

  const driver::Parameters& parameters() const { return parameters_; }
  std::span<float> values(std::size_t parameter) const;
  float* data() const { return storage_->host.floats().data(); }
  ir::Shape trained_shape() const;

  void initialise(std::uint64_t seed);
  // Copies in the tensor for each parameter, whose shape must have been checked.
  void load(const runtime::Tensors& values);
  void load(std::size_t parameter, const runtime::Tensor& value);

 private:
  struct Storage {
    runtime::Memory host;
    runtime::cuda::Allocation resident;
  };

  runtime::Tensors tensors(const runtime::cuda::Device* device, const std::string& prefix) const;

  driver::Parameters parameters_;
  std::vector<std::int64_t> offsets_;
  std::int64_t trained_floats_ = 0;
  const runtime::cuda::Device* device_;
  std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
};

// By name, such as `weights` or `first_moment`.
using Blocks = std::map<std::string, ParameterBlock*>;

}  // namespace heed::toolkit
