// The type of a graph value: a static block of features, once for each point of its rows.
//
// Rows are named indices whose extents are known only at run time (the batch, positions in a
// sequence). They broadcast by name. Features are positional and have constant sizes.
#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace heed::ir {

using IndexId = int;
inline constexpr IndexId kBatch = 0;
inline constexpr int kMaxIndices = 64;

// A set of indices.
class Rows {
 public:
  constexpr Rows() = default;
  constexpr Rows(std::initializer_list<IndexId> indices) {
    for (const IndexId index : indices) bits_ |= std::uint64_t{1} << index;
  }

  bool has(IndexId index) const { return (bits_ >> index & 1) != 0; }
  bool covers(Rows other) const { return (other.bits_ & ~bits_) == 0; }
  bool empty() const { return bits_ == 0; }
  int size() const { return std::popcount(bits_); }

  // In memory order: ascending, but with the batch last, so that batches are time-major.
  std::vector<IndexId> list() const {
    std::vector<IndexId> indices;
    for (std::uint64_t rest = bits_ & ~std::uint64_t{1}; rest != 0; rest &= rest - 1) {
      indices.push_back(std::countr_zero(rest));
    }
    if (has(kBatch)) indices.push_back(kBatch);
    return indices;
  }

  friend Rows operator|(Rows a, Rows b) { return from_bits(a.bits_ | b.bits_); }
  friend Rows operator&(Rows a, Rows b) { return from_bits(a.bits_ & b.bits_); }
  friend Rows operator-(Rows a, Rows b) { return from_bits(a.bits_ & ~b.bits_); }
  Rows& operator|=(Rows other) { return *this = *this | other; }
  auto operator<=>(const Rows&) const = default;

 private:
  static Rows from_bits(std::uint64_t bits) {
    Rows rows;
    rows.bits_ = bits;
    return rows;
  }

  std::uint64_t bits_ = 0;
};

// Arithmetic and comparisons are on F32 alone (true is 1). I32 is for ids. The others are for the
// operands of matrix products; U8 is only ever the left one, against I8.
enum class Element : std::uint8_t { F32, BF16, I32, I8, U8 };

inline std::int64_t byte_size(Element element) {
  return element == Element::F32 || element == Element::I32 ? 4 : element == Element::BF16 ? 2 : 1;
}

using Shape = std::vector<std::int64_t>;

inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  return count;
}

inline std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
inline std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

struct Type {
  Element element = Element::F32;
  Rows rows;
  Shape shape;

  auto operator<=>(const Type&) const = default;
};

}  // namespace heed::ir
