// One value for each element of a model's parameters, in one block: the weights themselves, their
// gradients, or an optimiser's state.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "runtime/cuda/device.h"
#include "runtime/executable.h"
#include "runtime/memory.h"
#include "toolkit/data/io/safetensors.h"

namespace heed::runtime {

using Parameters = std::vector<frontend::Parameter>;

// The trained parameters come first, with zeros between them, so that an optimiser can treat them
// as one matrix whatever the model.
class Weights {
 public:
  // All zero. With a device, programs use a copy that lies there, and all else here is about the
  // host's.
  explicit Weights(Parameters parameters, const cuda::Device* device = nullptr);

  const cuda::Device* device() const { return device_; }
  // From now on. A null device changes nothing.
  void move_to(const cuda::Device* device);
  // Make one copy equal to the other. Without a device they do nothing.
  void upload() const;
  void download() const;
  // As programs see the block, from the float `first` on.
  View view(std::int64_t first) const;
  View view_of(std::size_t parameter) const { return view(offsets_[parameter]); }

  const Parameters& parameters() const { return parameters_; }
  std::span<float> values(std::size_t parameter) const;
  float* data() const { return memory_.floats().data(); }
  ir::Shape trained_shape() const;

  // Each parameter's values depend on the seed and its own name alone.
  void initialise(std::uint64_t seed);
  void assign(const Weights& other);

  // In these, a parameter's name is taken to start with `prefix`.
  void bind(Executable& executable, Side side = Side::Input, const std::string& prefix = "") const;
  // Adds views, not copies.
  void add_to(io::TensorFile& file, const std::string& prefix = "") const;
  // Throws UserError if a tensor is missing or misshapen.
  void load(const io::TensorFile& file, const std::string& prefix = "");
  void load(std::size_t parameter, const io::TensorFile& file, const std::string& prefix = "");

  Arrays arrays() const;

 private:
  Parameters parameters_;
  std::vector<std::int64_t> offsets_;
  std::int64_t trained_floats_ = 0;
  Memory memory_;
  const cuda::Device* device_ = nullptr;
  cuda::Allocation resident_;
};

std::int64_t parameter_count(const Parameters& parameters);

// Throws UserError, with the sizes, if so many f32 copies of the parameters do not fit in memory.
void require_memory(const Parameters& parameters, int copies);

}  // namespace heed::runtime
