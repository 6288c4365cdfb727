// Cuts the trained part of a block of weights into pieces, the units in which ranks send gradients
// and share out the optimiser.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/model/weights.h"

namespace heed::runtime {

// Whole rows of Weights::trained_shape, whichever parameters they belong to.
struct Piece {
  std::int64_t first = 0;  // In floats.
  ir::Shape shape;
  int owner = 0;
  int index = 0;  // Among all the pieces.

  std::size_t floats() const { return ir::element_count(shape); }
  std::span<float> of(float* block) const { return {block + first, floats()}; }
};

using Pieces = std::vector<Piece>;

// Ranks own pieces in turn, so that any large gradient is spread over all their links. One rank has
// one piece.
Pieces cut(const Weights& like, int ranks);

// Tells of each piece as soon as a running program has finished all the gradients in it.
class PieceWatch {
 public:
  // The arguments must outlive it.
  PieceWatch(Executable& program, const Weights& gradients, const Pieces& pieces);
  PieceWatch(const PieceWatch&) = delete;
  PieceWatch& operator=(const PieceWatch&) = delete;

  // Calls `finished` once for each piece: from within `run` where it can, and otherwise afterwards.
  void during(const std::function<void()>& run, const std::function<void(const Piece&)>& finished);

 private:
  Executable& program_;
  const Pieces& pieces_;
  std::multimap<std::string, int> parts_;  // The pieces that each output lies in.
  std::vector<int> outputs_;               // How many lie in each piece.
};

}  // namespace heed::runtime
