// A reduce-scatter and an all-gather, piece by piece. MPI's own would have to be called in one
// order on every rank, and would add on one thread.
#include "runtime/train/exchange.h"

#include <algorithm>
#include <exception>

namespace heed::runtime {

Exchange::Exchange(const Weights& gradients, Cluster& cluster, Engine& engine)
    : gradients_(gradients), cluster_(cluster), pieces_(cut(gradients, cluster.size())) {
  for (const Piece& piece : pieces_) {
    if (piece.owner != cluster.rank()) continue;
    own_.push_back(piece);
    slot_floats_ = std::max(slot_floats_, ir::element_count(piece.shape));
  }
  if (cluster.size() == 1) return;
  inbox_ = Memory(own_.size() * cluster.others().size() * slot_floats_ * sizeof(float));
  sum_.emplace(cluster.others().size(), own_, engine);
}

std::span<float> Exchange::slot(const Piece& piece, std::size_t sender) const {
  const std::size_t number = piece.index / cluster_.size() * cluster_.others().size() + sender;
  return inbox_.floats().subspan(number * slot_floats_, ir::element_count(piece.shape));
}

void Exchange::reduce(const std::function<void()>& compute) {
  offered_.assign(pieces_.size(), false);
  cluster_.meet();
  for (const Piece& piece : own_) {
    for (std::size_t i = 0; i < cluster_.others().size(); ++i)
      cluster_.receive(cluster_.others()[i], tag(piece), std::as_writable_bytes(slot(piece, i)));
  }
  // A rank that fails still sends something, so that the others come to the next meeting.
  std::exception_ptr failure;
  try {
    compute();
  } catch (...) {
    failure = std::current_exception();
  }
  for (const Piece& piece : pieces_) {
    if (!offered_[piece.index]) offer(piece);
  }
  cluster_.wait();
  if (failure) std::rethrow_exception(failure);
}

void Exchange::offer(const Piece& piece) {
  offered_[piece.index] = true;
  if (piece.owner == cluster_.rank()) return;
  cluster_.send(piece.owner, tag(piece), std::as_bytes(piece.of(gradients_.data())));
  cluster_.advance_meanwhile();
}

void Exchange::total(const Piece& piece) {
  if (!sum_) return;
  std::vector<std::span<float>> parts(cluster_.others().size());
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = slot(piece, i);
  (*sum_)(piece.of(gradients_.data()), parts);
}

void Exchange::expect(const Weights& block) {
  for (const Piece& piece : pieces_) {
    if (piece.owner != cluster_.rank())
      cluster_.receive(piece.owner, tag(piece), std::as_writable_bytes(piece.of(block.data())));
  }
}

void Exchange::publish(const Weights& block, const std::function<void(const Piece&)>& update) {
  cluster_.meet();
  expect(block);
  for (const Piece& piece : own_) {
    if (update) update(piece);
    for (const int other : cluster_.others())
      cluster_.send(other, tag(piece), std::as_bytes(piece.of(block.data())));
    cluster_.advance_meanwhile();
  }
  cluster_.wait();
}

void Exchange::collect(const Weights& block) {
  cluster_.meet();
  if (cluster_.leads()) {
    expect(block);
  } else {
    for (const Piece& piece : own_)
      cluster_.send(0, tag(piece), std::as_bytes(piece.of(block.data())));
  }
  cluster_.wait();
}

}  // namespace heed::runtime
