// The graph's primitives. Each struct holds an operator's attributes; its comment gives the
// operands. An operand that lacks one of the result's rows is the same along that row.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ir/type.h"

namespace heed::ir {

// Defined by the table in ir/elementwise.cpp.
enum class Function : std::uint8_t {
  Copy,
  Detach,
  Neg,
  Add,
  Sub,
  Mul,
  Div,
  Remainder,
  Min,
  Max,
  Relu,
  Less,
  LessEqual,
  Equal,
  Select,
  Exp,
  Expm1,
  Log,
  Log1p,
  Tanh,
  Sigmoid,
  Sqrt,
  Pow,
  Abs,
  Floor,
  Sin,
  Cos,
  Erf,
};

// One letter for each feature axis, as in einsum. No letter repeats within one string.
using Labels = std::string;

namespace op {

struct Input {
  std::string name;
  bool frozen = false;  // Its gradient is not wanted.
  // It is the gradient of the output that `name` spells. The caller supplies it once all that does
  // not depend on it has run.
  bool cotangent = false;
  auto operator<=>(const Input&) const = default;
};
struct Parameter {
  std::string name;
  bool frozen = false;
  auto operator<=>(const Parameter&) const = default;
};
// A scalar.
struct Constant {
  double value = 0;
  auto operator<=>(const Constant&) const = default;
};
// The coordinate along `index`, from 0.
struct Position {
  IndexId index = 0;
  auto operator<=>(const Position&) const = default;
};
// How many positions `index` has in this example.
struct Length {
  IndexId index = 0;
  auto operator<=>(const Length&) const = default;
};
// The vector 0, 1, 2, ...
struct Iota {
  auto operator<=>(const Iota&) const = default;
};
// Uniform on [0, 1): a pure function of the run's key, the site and the coordinates (see
// ir/random.h). A shared draw is the same for every example of a batch.
struct Random {
  std::int64_t site = 0;
  bool shared = false;
  auto operator<=>(const Random&) const = default;
};
// (operands...) Elementwise. Each operand has the result's shape or is a scalar.
struct Map {
  Function function = Function::Copy;
  auto operator<=>(const Map&) const = default;
};
// (x) To the result's element type. I32 is reached by rounding down, the others by rounding to the
// nearest value that they have.
struct Convert {
  auto operator<=>(const Convert&) const = default;
};
// (x) Permutes features, and repeats along the labels and rows that x lacks.
struct Broadcast {
  Labels from, to;
  auto operator<=>(const Broadcast&) const = default;
};
// (x) Row-major.
struct Reshape {
  auto operator<=>(const Reshape&) const = default;
};
// (x)
struct Slice {
  int axis = 0;
  std::int64_t offset = 0;
  auto operator<=>(const Slice&) const = default;
};
// (parts...)
struct Concat {
  int axis = 0;
  auto operator<=>(const Concat&) const = default;
};
// (x) Sums, or takes the largest, over the rows `over` and the labels that `to` lacks.
struct Reduce {
  enum class Kind : std::uint8_t { Sum, Max };
  Kind kind = Kind::Sum;
  Labels from, to;
  Rows over;
  auto operator<=>(const Reduce&) const = default;
};
// (a, b) Sums a * b over the rows `over` and the labels that `to` lacks.
struct Dot {
  Labels left, right, to;
  Rows over;
  auto operator<=>(const Dot&) const = default;
};
// (vector, wanted) The first position of the largest element. Where the scalar `wanted` is 0 the
// result is 0, and the vector is not searched.
struct Argmax {
  auto operator<=>(const Argmax&) const = default;
};
// (scores) Along a row index.
struct Softmax {
  IndexId index = 0;
  auto operator<=>(const Softmax&) const = default;
};
// (weights, gradient of the weights) The gradient of the scores.
struct SoftmaxGrad {
  IndexId index = 0;
  auto operator<=>(const SoftmaxGrad&) const = default;
};
// (table, id) table[id]. An id outside the table is a run-time error.
struct Gather {
  auto operator<=>(const Gather&) const = default;
};
// (x, id) A table of zeros, with x added at table[id] for each point of the rows `over`.
struct Scatter {
  Rows over;
  auto operator<=>(const Scatter&) const = default;
};
// (initial, next) `initial` at the first position along `index`, and afterwards `next` of the
// position before; in reverse, the first position is the example's last. `next` is the only
// operand that may be defined later than its user, so every cycle of the graph is a recurrence.
struct Carry {
  IndexId index = 0;
  bool reverse = false;
  auto operator<=>(const Carry&) const = default;
};
// (x) x at the example's last position along `index`; in reverse, at position 0.
struct Last {
  IndexId index = 0;
  bool reverse = false;
  auto operator<=>(const Last&) const = default;
};
// (x) x with each first index replaced, all at once, by the second, which has the same extent.
struct Rename {
  std::vector<std::pair<IndexId, IndexId>> pairs;
  auto operator<=>(const Rename&) const = default;
};
// (x) x at the earlier step `prefix`, an index that runs up to and including its parent.
struct Past {
  IndexId prefix = 0;
  auto operator<=>(const Past&) const = default;
};
// (gradient of a Past) At each step, the sum of what that step and the later ones send back to it.
struct PastGrad {
  IndexId prefix = 0;
  auto operator<=>(const PastGrad&) const = default;
};
// The three operators that compute a function of ids once for each distinct id. `token` is a
// distinct index, each point of which stands for a group of the points of `position` and the batch
// that have one id. How far to merge is the runtime's choice; the interpreter merges nothing.
struct Grouped {
  IndexId position = 0;
  IndexId token = 0;
  auto operator<=>(const Grouped&) const = default;
};
// (ids) Each group's id.
struct Distinct : Grouped {};
// (x, distinct ids) x of the point's group.
struct Share : Grouped {};
// (x, distinct ids) The sum of x over each group.
struct Collect : Grouped {};
// (x) x in the result's element type, laid out as the back end wants the right operand of a
// matrix product that sums over feature axis `axis`, or over x's rows if it has any.
struct Pack {
  int axis = 0;
  auto operator<=>(const Pack&) const = default;
};

}  // namespace op

using Op = std::variant<op::Input, op::Parameter, op::Constant, op::Position, op::Length, op::Iota,
                        op::Random, op::Map, op::Convert, op::Broadcast, op::Reshape, op::Slice,
                        op::Concat, op::Reduce, op::Dot, op::Argmax, op::Softmax, op::SoftmaxGrad,
                        op::Gather, op::Scatter, op::Carry, op::Last, op::Rename, op::Past,
                        op::PastGrad, op::Distinct, op::Share, op::Collect, op::Pack>;

template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};
template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

// "i", "ij", "ijk", ...
Labels default_labels(std::size_t rank);

}  // namespace heed::ir
