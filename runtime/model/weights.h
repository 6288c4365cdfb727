// One value for each element of a model's parameters, in one block: the weights themselves, their
// gradients, or an optimiser's state.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "runtime/core/executable.h"
#include "runtime/core/memory.h"
#include "runtime/io/safetensors.h"

namespace heed::runtime {

using Parameters = std::vector<frontend::Parameter>;

// The trained parameters come first, with zeros between them, so that an optimiser can treat them
// as one matrix whatever the model.
class Weights {
 public:
  // All zero.
  explicit Weights(Parameters parameters);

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
};

std::int64_t parameter_count(const Parameters& parameters);

// Throws UserError, with the sizes, if so many f32 copies of the parameters do not fit in memory.
void require_memory(const Parameters& parameters, int copies);

}  // namespace heed::runtime
