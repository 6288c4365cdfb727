// What ranks send each other in a step. Each shard of the gradient goes to its owner, who adds up,
// updates that shard of the weights, and sends it to all. So every weight is computed once, and the
// ranks' copies cannot drift apart, even on different processors.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "toolkit/train/cluster/cluster.h"
#include "toolkit/train/optimiser.h"
#include "toolkit/train/shards.h"

namespace heed::toolkit {

// Each call but `offer` and `total` is a collective.
class Exchange {
 public:
  // `gradients` and `cluster` must outlive it.
  Exchange(const ParameterBlock& gradients, Cluster& cluster, driver::Engine& engine);

  const Shards& shards() const { return shards_; }
  const Shards& own() const { return own_; }

  // Runs `compute`, which should offer each shard of the gradients as soon as it is final, and
  // returns when the others' parts of this rank's shards have arrived.
  void reduce(const std::function<void()>& compute);
  void offer(const Shard& shard);
  // Adds those parts to one of this rank's shards, always in the same order.
  void total(const Shard& shard);

  // Gives every rank the owner's values of each shard of `block`. `update`, which must not throw,
  // first changes a shard, while those before it travel.
  void publish(const ParameterBlock& block, const std::function<void(const Shard&)>& update = {});
  // Gives only the leader the owner's values of each shard.
  void collect(const ParameterBlock& block);

 private:
  std::span<float> slot(const Shard& shard, std::size_t sender) const;
  void expect(const ParameterBlock& block);
  int tag(const Shard& shard) const { return 1 + shard.index / cluster_.size(); }

  const ParameterBlock& gradients_;
  Cluster& cluster_;
  Shards shards_;
  Shards own_;
  std::vector<bool> offered_;
  std::int64_t slot_floats_ = 0;
  runtime::Memory inbox_;  // A slot for each other rank's part of each of this one's shards.
  std::optional<Sum> sum_;
};

}  // namespace heed::toolkit
