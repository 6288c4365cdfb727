// A reduce-scatter and an all-gather, shard by shard, built on sends and receives. MPI's own
// collectives would need every rank to offer its shards in one order, and would add on one thread.
#include "toolkit/train/exchange.h"

#include <algorithm>
#include <exception>

namespace heed::toolkit {

Exchange::Exchange(const ParameterBlock& gradients, Cluster& cluster, driver::Engine& engine)
    : gradients_(gradients), cluster_(cluster), shards_(cut(gradients, cluster.size())) {
  for (const Shard& shard : shards_) {
    if (shard.owner != cluster.rank()) continue;
    own_.push_back(shard);
    slot_floats_ = std::max(slot_floats_, ir::element_count(shard.shape));
  }
  if (cluster.size() == 1) return;
  inbox_ = runtime::Memory(own_.size() * cluster.others().size() * slot_floats_ * sizeof(float));
  sum_.emplace(cluster.others().size(), own_, engine);
}

std::span<float> Exchange::slot(const Shard& shard, std::size_t sender) const {
  const std::size_t number = shard.index / cluster_.size() * cluster_.others().size() + sender;
  return inbox_.floats().subspan(number * slot_floats_, ir::element_count(shard.shape));
}

void Exchange::reduce(const std::function<void()>& compute) {
  offered_.assign(shards_.size(), false);
  cluster_.barrier();
  for (const Shard& shard : own_) {
    for (std::size_t i = 0; i < cluster_.others().size(); ++i)
      cluster_.receive(cluster_.others()[i], tag(shard), std::as_writable_bytes(slot(shard, i)));
  }
  // A rank that fails still sends something, so that the others come to the next collective.
  std::exception_ptr failure;
  try {
    compute();
  } catch (...) {
    failure = std::current_exception();
  }
  for (const Shard& shard : shards_) {
    if (!offered_[shard.index]) offer(shard);
  }
  cluster_.wait();
  if (failure) std::rethrow_exception(failure);
}

void Exchange::offer(const Shard& shard) {
  offered_[shard.index] = true;
  if (shard.owner == cluster_.rank()) return;
  cluster_.send(shard.owner, tag(shard), std::as_bytes(shard.of(gradients_.data())));
  cluster_.advance_meanwhile();
}

void Exchange::total(const Shard& shard) {
  if (!sum_) return;
  std::vector<std::span<float>> parts(cluster_.others().size());
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = slot(shard, i);
  (*sum_)(shard.of(gradients_.data()), parts);
}

void Exchange::expect(const ParameterBlock& block) {
  for (const Shard& shard : shards_) {
    if (shard.owner != cluster_.rank())
      cluster_.receive(shard.owner, tag(shard), std::as_writable_bytes(shard.of(block.data())));
  }
}

void Exchange::publish(const ParameterBlock& block,
                       const std::function<void(const Shard&)>& update) {
  cluster_.barrier();
  expect(block);
  for (const Shard& shard : own_) {
    if (update) update(shard);
    for (const int other : cluster_.others())
      cluster_.send(other, tag(shard), std::as_bytes(shard.of(block.data())));
    cluster_.advance_meanwhile();
  }
  cluster_.wait();
}

void Exchange::collect(const ParameterBlock& block) {
  cluster_.barrier();
  if (cluster_.leads()) {
    expect(block);
  } else {
    for (const Shard& shard : own_)
      cluster_.send(0, tag(shard), std::as_bytes(shard.of(block.data())));
  }
  cluster_.wait();
}

}  // namespace heed::toolkit
