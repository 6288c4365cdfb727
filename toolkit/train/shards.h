// Cuts the trained part of a block of weights into shards, the units in which ranks send gradients
// and share out the optimiser.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/executable.h"
#include "toolkit/train/parameter_block.h"

namespace heed::toolkit {

// Whole rows of ParameterBlock::trained_shape, whichever parameters they belong to.
struct Shard {
  std::int64_t first = 0;  // In floats.
  ir::Shape shape;
  int owner = 0;
  int index = 0;  // Among all the shards.

  std::size_t floats() const { return ir::element_count(shape); }
  std::span<float> of(float* block) const { return {block + first, floats()}; }
};

using Shards = std::vector<Shard>;

// Shards are assigned to ranks round-robin, so that any large gradient is spread over all their
// links. A job with a single rank has a single shard.
Shards cut(const ParameterBlock& like, int ranks);

// Tells of each shard as soon as a running program has finished all the gradients in it.
class ShardWatch {
 public:
  // The arguments must outlive it.
  ShardWatch(runtime::Executable& program, const ParameterBlock& gradients, const Shards& shards);
  ShardWatch(const ShardWatch&) = delete;
  ShardWatch& operator=(const ShardWatch&) = delete;

  // Calls `finished` once for each shard: from within `run` where it can, and otherwise afterwards.
  void during(const std::function<void()>& run, const std::function<void(const Shard&)>& finished);

 private:
  runtime::Executable& program_;
  const Shards& shards_;
  std::multimap<runtime::PortHandle, int> parts_;  // The shards that each output lies in.
  std::vector<int> outputs_;                       // How many lie in each shard.
};

}  // namespace heed::toolkit
