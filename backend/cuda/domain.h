// Numbers the vectors of an iteration space of rows and features, so that threads can divide them.
// Padding is numbered too, and masked, so there is no list of real rows to upload or to read.
#pragma once

#include "backend/cuda/thread_emitter.h"

namespace heed::backend::cuda {

struct Item {
  Access access;
  Int real;  // Even where this fails, the coordinates are within the buffers' extents.
};

class Domain {
 public:
  // Covers `rows`, with other indices fixed at `point`, and `shape`, in vectors of `width` along
  // `axis`. `width` must divide that axis. Features change fastest and then the batch, unless the
  // order is `by_example`.
  Domain(ThreadEmitter& emitter, const Point& point, ir::Rows rows, ir::Shape shape = {},
         int axis = -1, int width = 1, bool by_example = false);

  Int size() const { return size_; }
  // A `number` past the end gives a masked item. `inside` promises that it is in range.
  Item item(Int number, bool inside = false) const;
  // Visits the items first, first + stride, ..., each under its own guard. `first` < `stride`.
  // The body must suit ThreadCode::storing_last.
  void share(Int first, std::int64_t stride, int unroll,
             const std::function<void(const Item&)>& body) const;

 private:
  ThreadEmitter& e_;
  Point point_;
  std::vector<std::pair<ir::IndexId, Int>> extents_;  // Fastest first.
  std::vector<ir::IndexId> ragged_;                   // Those that may be padding.
  ir::Shape shape_;
  int axis_;
  int width_;
  Int size_;
};

// Some of a shape's elements, in vectors of one width, from `offset` on along its only axis.
struct Piece {
  ir::Shape shape;
  int width = 1;
  std::int64_t offset = 0;

  Access place(Access access) const {
    if (offset > 0) access.features[0].offset += offset;
    return access;
  }
};

// The widest first. Vectors lie along `axis`, if there is one, and have at most `most` elements.
std::vector<Piece> cut_into_vectors(const ir::Shape& shape, int axis, std::int64_t most);

// Runs `body` with its loads and stores masked, and lets nothing that it loaded be used after it.
void masked(ThreadCode& code, Int condition, const std::function<void()>& body);

// The widest vector, of at most `most` elements, that divides `size`.
int vector_width(std::int64_t size, std::int64_t most = 4);

// A guess at how many points the rows have. It affects only speed.
std::int64_t typical_points(ir::Rows rows);

}  // namespace heed::backend::cuda
