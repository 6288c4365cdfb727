#include "backend/cuda/domain.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace heed::backend::cuda {

using namespace ir;

Domain::Domain(ThreadEmitter& emitter, const Point& point, Rows rows, Shape shape, int axis,
               int width, bool by_example)
    : e_(emitter),
      point_(point),
      shape_(std::move(shape)),
      axis_(axis),
      width_(width),
      size_(emitter.code().integer(element_count(shape_) / width)) {
  std::int64_t& most = e_.threads().launch().counts[rows];
  most = std::max(most, element_count(shape_) / width);
  std::vector<IndexId> order = rows.list();
  if (by_example) std::ranges::sort(order);
  std::ranges::reverse(order);
  for (const IndexId index : order) {
    const auto parent = e_.graph().indices[index].parent;
    const bool varies = index != kBatch && (rows.has(kBatch) || (parent && rows.has(*parent)));
    const Int extent = index == kBatch && e_.scan() != nullptr ? e_.scan()->examples
                       : varies                                ? e_.extent(index)
                                                               : e_.length(index, point);
    extents_.emplace_back(index, extent);
    if (varies) ragged_.push_back(index);
    size_ = extent * size_;
  }
  // An example may have ended before the present step of a loop.
  for (const IndexId index : (rows.has(kBatch) ? e_.kernel().bound : Rows{}).list())
    ragged_.push_back(index);
}

Item Domain::item(Int number, bool inside) const {
  ThreadCode& code = e_.threads();
  Item item{{point_, std::vector<Coordinate>(shape_.size()), axis_, width_},
            inside ? code.truth(true) : number < size_};
  if (!inside) number = code.select(item.real, number, number.like(0));
  std::size_t digits = shape_.size() + extents_.size();
  const auto next_digit = [&](Int base) {
    if (--digits == 0) return number;
    const auto [rest, digit] = code.divide(number, base);
    number = rest;
    return digit;
  };
  for (int axis = static_cast<int>(shape_.size()); axis-- > 0;) {
    const int step = axis == axis_ ? width_ : 1;
    item.access.features[axis] = {next_digit(code.integer(shape_[axis] / step)) * step};
  }
  Point& point = item.access.point;
  for (const auto& [index, extent] : extents_) {
    point[index] = next_digit(extent);
    if (index == kBatch && e_.scan() != nullptr)
      point[index] = point[index] + e_.scan()->first_example;
  }
  for (const IndexId index : ragged_)
    item.real = item.real & (point.at(index) < e_.length(index, point));
  return item;
}

void Domain::share(Int first, std::int64_t stride, int unroll,
                   const std::function<void(const Item&)>& body) const {
  ThreadCode& code = e_.threads();
  const auto visit = [&](Int number, bool inside) {
    const Item one = item(number, inside);
    masked(code, one.real, [&] { body(one); });
  };
  const std::optional<std::int64_t> known = constant_of(size_);
  if (known && *known < stride)
    return code.when(first < size_, [&] { code.storing_last([&] { visit(first, true); }); });
  const std::int64_t round = stride * unroll;
  const auto visit_round = [&](Int number) {
    code.storing_last([&] {
      for (int i = 0; i < unroll; ++i) visit(number + i * stride, i == 0 || known);
    });
  };
  if (!known) return code.loop(first, size_, round, visit_round);
  // Whole rounds need no masks.
  const std::int64_t whole = *known / round * round;
  code.loop(code.integer(0), code.integer(whole), round,
            [&](Int start) { visit_round(first + start); });
  code.storing_last([&] {
    for (std::int64_t start = whole; start < *known; start += stride)
      visit(first + start, start + stride <= *known);
  });
}

std::vector<Piece> cut_into_vectors(const Shape& shape, int axis, std::int64_t most) {
  if (axis < 0) return {{shape}};
  // In one long vector, such as logits, the few elements that are left over are worth a second
  // loop.
  const int widest = vector_width(4, most);
  const std::int64_t rest = shape[axis] % widest;
  if (shape.size() > 1 || shape[0] < 1024 || rest == 0)
    return {{shape, vector_width(shape[axis], most)}};
  return {{{shape[0] - rest}, widest}, {{rest}, 1, shape[0] - rest}};
}

void masked(ThreadCode& code, Int condition, const std::function<void()>& body) {
  code.guarded(condition, body);
  if (constant_of(condition) != 1) code.leave_scope();
}

int vector_width(std::int64_t size, std::int64_t most) {
  const auto limit = std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(most, 1, 4));
  return static_cast<int>(std::gcd<std::uint64_t>(size, limit));
}

std::int64_t typical_points(Rows rows) {
  constexpr std::int64_t kLength = 16;
  constexpr std::int64_t kExamples = 64;
  std::int64_t points = rows.has(kBatch) ? kExamples : 1;
  for (int i = std::min((rows - Rows{kBatch}).size(), 3); i > 0; --i) points *= kLength;
  return points;
}

}  // namespace heed::backend::cuda
