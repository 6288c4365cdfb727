// Chooses the pieces, and counts down the gradients that each still waits for.
#include "runtime/train/pieces.h"

#include <algorithm>

namespace heed::runtime {
namespace {

// A megabyte is enough to hide a message's fixed cost, and little enough to be ready early.
constexpr std::int64_t kPieceRows = 256;
// This bounds the messages that are under way at once.
constexpr std::int64_t kMostPiecesEach = 32;

}  // namespace

Pieces cut(const Weights& like, int ranks) {
  const std::int64_t rows = like.trained_shape()[0];
  const std::int64_t width = like.trained_shape()[1];
  const std::int64_t each =
      ranks == 1 ? 1 : std::min(ir::ceil_div(rows, ranks * kPieceRows), kMostPiecesEach);
  const std::int64_t count = std::min(each * ranks, rows);
  Pieces pieces;
  for (int i = 0; i < count; ++i) {
    const std::int64_t first = rows * i / count;
    pieces.push_back({first * width, {rows * (i + 1) / count - first, width}, i % ranks, i});
  }
  return pieces;
}

PieceWatch::PieceWatch(Executable& program, const Weights& gradients, const Pieces& pieces)
    : program_(program), pieces_(pieces), outputs_(pieces.size()) {
  for (std::size_t i = 0; i < gradients.parameters().size(); ++i) {
    const std::string name = "grad." + gradients.parameters()[i].name;
    if (!program.has(Side::Output, name)) continue;
    const std::span<float> gradient = gradients.values(i);
    for (const Piece& piece : pieces) {
      const std::span<float> part = piece.of(gradients.data());
      if (part.data() >= gradient.data() + gradient.size() ||
          gradient.data() >= part.data() + part.size())
        continue;
      parts_.emplace(name, piece.index);
      ++outputs_[piece.index];
    }
  }
}

void PieceWatch::during(const std::function<void()>& run,
                        const std::function<void(const Piece&)>& finished) {
  std::vector<int> waiting = outputs_;
  program_.on_output([&](const std::string& name) {
    for (auto [part, end] = parts_.equal_range(name); part != end; ++part) {
      if (--waiting[part->second] == 0) finished(pieces_[part->second]);
    }
  });
  try {
    run();
  } catch (...) {
    program_.on_output({});
    throw;
  }
  program_.on_output({});
  for (const Piece& piece : pieces_) {
    if (waiting[piece.index] > 0 || outputs_[piece.index] == 0) finished(piece);
  }
}

}  // namespace heed::runtime
