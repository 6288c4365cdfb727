// What ranks send each other in a step. Each piece of the gradient goes to its owner, who adds up,
// updates that piece of the weights, and sends it to all. So every weight is computed once, and the
// ranks' copies cannot drift apart, even on different processors.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/cluster/cluster.h"
#include "runtime/train/optimiser.h"
#include "runtime/train/pieces.h"

namespace heed::runtime {

// Each call but `offer` and `total` is a meeting.
class Exchange {
 public:
  // `gradients` and `cluster` must outlive it.
  Exchange(const Weights& gradients, Cluster& cluster, Engine& engine);

  const Pieces& pieces() const { return pieces_; }
  const Pieces& own() const { return own_; }

  // Runs `compute`, which should offer each piece of the gradients as soon as it is final, and
  // returns when the others' parts of this rank's pieces have arrived.
  void reduce(const std::function<void()>& compute);
  void offer(const Piece& piece);
  // Adds those parts to one of this rank's pieces, always in the same order.
  void total(const Piece& piece);

  // Gives every rank the owner's values of each piece of `block`. `update`, which must not throw,
  // first changes a piece, while those before it travel.
  void publish(const Weights& block, const std::function<void(const Piece&)>& update = {});
  // The same for the leader alone.
  void collect(const Weights& block);

 private:
  std::span<float> slot(const Piece& piece, std::size_t sender) const;
  void expect(const Weights& block);
  int tag(const Piece& piece) const { return 1 + piece.index / cluster_.size(); }

  const Weights& gradients_;
  Cluster& cluster_;
  Pieces pieces_;
  Pieces own_;
  std::vector<bool> offered_;
  std::int64_t slot_floats_ = 0;
  Memory inbox_;  // A slot for each other rank's part of each of this one's pieces.
  std::optional<Sum> sum_;
};

}  // namespace heed::runtime
