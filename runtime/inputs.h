// The values that go into a graph and come out of it, in a plain form that the interpreter and
// compiled code share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/error.h"
#include "ir/graph.h"
#include "runtime/tensor.h"

namespace heed::runtime {

struct BatchShape {
  std::int64_t size = 1;
  // For each of the graph's lengths, its value in each example: at least 1.
  std::vector<std::vector<std::int32_t>> lengths;
  // The same for distinct indices, once a run has found them out.
  std::map<ir::IndexId, std::vector<std::int32_t>> distinct;

  std::int64_t longest(int length) const { return std::ranges::max(lengths[length]); }
  // Along any length.
  std::int64_t longest() const {
    std::int64_t most = 0;
    for (int length = 0; length < lengths.size(); ++length) most = std::max(most, longest(length));
    return most;
  }
};

// A tensor's axes are the batch (if the value has it), its other rows in ascending order, and its
// features. Inputs may be padded beyond the longest example, with anything.
struct Inputs {
  BatchShape batch;
  Tensors tensors;        // By name. For `interpret` and `evaluate`, the parameters are among them.
  std::uint64_t key = 0;  // Decides every random draw.
  Tensors cotangents;     // By the name of their output.

  // The one for an Input or a Parameter. Throws InternalError if there is none.
  const Tensor& of(const ir::Node& node) const;
  // `count` of the examples, from `first` on. Every tensor must have the batch axis.
  Inputs slice(std::int64_t first, std::int64_t count) const;
};

// A coordinate for each of the graph's indices.
using Point = std::vector<std::int64_t>;

// How far the index runs, at this point of the others.
std::int64_t extent(const ir::Graph& graph, const BatchShape& batch, ir::IndexId index,
                    const Point& point);

// Visits `point` moved to each position of `rows` that is not padding.
void for_each_point(const ir::Graph& graph, const BatchShape& batch, ir::Rows rows, Point point,
                    const std::function<void(const Point&)>& visit);

// Of a tensor for a value of this type, padded to the longest example.
ir::Shape padded_shape(const ir::Graph& graph, const BatchShape& batch, const ir::Type& type);

// Where the point's features start, in an array of this shape.
std::int64_t array_offset(const ir::Shape& shape, const ir::Type& type, const Point& point);

// The order of a value's rows in a Tensor.
std::vector<ir::IndexId> array_order(ir::Rows rows);

class OutsideTable : public UserError {
 public:
  using UserError::UserError;
};

// For the Gather or Scatter `access`.
OutsideTable outside_table(const ir::Graph& graph, ir::Value access, std::int64_t id);

}  // namespace heed::runtime
