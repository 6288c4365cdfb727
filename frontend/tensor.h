// How the language's tensors sit in the graph.
//
// Every axis of a tensor is held at an index. An index over a length is one of the graph's rows;
// one over a static axis labels a feature axis. Subscripting moves an axis to the subscript's index
// and drops it from the tensor's type, so `x[i]` is the same node as `x`, read as varying with `i`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "frontend/axis.h"
#include "ir/builder.h"

namespace heed::frontend {

struct Index {
  Axis axis;
  int id = 0;  // An ir::IndexId for a length; otherwise a label, larger than any of those.

  bool is_row() const { return axis.is_length(); }
  bool operator==(const Index& other) const { return id == other.id; }
};

using Indices = std::vector<Index>;

ir::Rows rows(const Indices& indices);
Indices statics(Indices indices);
Axes axes(const Indices& indices);
// Throws if a value with these indices would be too large.
void check_limits(const Indices& indices);
Indices operator+(Indices a, const Indices& b);
Indices operator-(Indices a, const Indices& b);

struct Tensor {
  ir::Value node = 0;
  Indices dims;      // Its type. The node has all of them, among its rows or its features.
  Indices features;  // One for each of the node's feature axes: static dims, and bound indices.
  std::optional<Axis> ids;     // If its elements are ids, what they count.
  bool probabilities = false;  // As far as can be seen; only a warning depends on it.

  Axes axes() const { return frontend::axes(dims); }
  // "[A, B]", "[S] of V", "a scalar" or "an id of V"
  std::string type() const;
  bool has_type_of(const Tensor& other) const { return axes() == other.axes() && ids == other.ids; }
};

// The graph being built, and the indices that are bound where it is being added to.
class Space {
 public:
  explicit Space(ir::Graph& graph) : build(graph) {}

  ir::Builder build;

  const Indices& bound() const { return bound_; }
  // The first index over a length, bound or not. Inputs are held there.
  Index primary(const Axis& axis) { return first_outside(axis, {}, {}); }
  // The first index over `axis` that is neither bound nor taken, so that few are ever made.
  Index fresh(const Axis& axis, ir::Rows taken = {}, const std::string& name = {});
  // Distinct, unbound indices for `dims`; each stays where it is if it can.
  Indices spare(const Indices& dims, ir::Rows taken = {});
  // Indices whose rows lie in memory in the order of `axes`.
  Indices ascending(const Axes& axes);
  // Counts work. Throws a fatal Diagnostic once there has been too much, or the graph is too large.
  void spend(std::int64_t steps);

  // Keeps indices bound for as long as it lives.
  class Binding {
   public:
    explicit Binding(Space& space, const Indices& indices = {});
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;
    ~Binding() { space_.bound_.resize(outer_); }

    void add(const Index& index) { space_.bound_.push_back(index); }
    Indices indices() const;

   private:
    Space& space_;
    std::size_t outer_;
  };

 private:
  Index first_outside(const Axis& axis, ir::Rows taken, const std::string& name);

  Indices bound_;
  int next_label_ = ir::kMaxIndices;
  std::int64_t spent_ = 0;
};

// The functions below trust their callers to have checked types. They throw a Diagnostic, without a
// place, when a limit is passed.

Tensor scalar(Space& space, double value);
Tensor filled(Space& space, double value, const Axes& axes);
Tensor position(Space& space, const Index& index);
Tensor extent(Space& space, const Axis& axis);
// Ids as floats, and whole floats as ids; no axis leaves `x` a float.
Tensor to_floats(Space& space, Tensor x);
Tensor to_ids(Space& space, Tensor x, const std::optional<Axis>& axis);

// x[subscripts...]. Its other axes are moved clear of the bound indices and of `taken`.
Tensor at(Space& space, Tensor x, const Indices& subscripts, ir::Rows taken = {});
// The reverse: y[indices...] = x.
Tensor close(Space& space, const Tensor& x, const Indices& indices);
// Subscripts tensors of one type, or scalars, with the same spare indices, and returns those.
Indices open_alike(Space& space, std::vector<Tensor>& tensors);
// Repeats x along those of `indices` that it does not vary with.
Tensor cover(Space& space, Tensor x, const Indices& indices);

// An order for all the features of `tensors` that keeps one of theirs if it can.
Indices common_features(const std::vector<Tensor>& tensors);
// `part`, each as the letter of its place in `all`.
ir::Labels labels(const Indices& part, const Indices& all);
// x's node with exactly these features, in this order.
ir::Value arrange(Space& space, const Tensor& x, const Indices& features);
// x's features with its own axes last, in the order of its type.
Indices natural_features(const Tensor& x);

// x where the static index `index`, bound or one of its dims, is `value`.
Tensor fix(Space& space, Tensor x, const Index& index, std::int64_t value);
// One part for each position of a new first axis.
Tensor stack(Space& space, std::vector<Tensor> parts, const Axis& axis);
// A value that varies with the static index `index`, built for one position at a time.
Tensor unroll(Space& space, const Index& index, const std::function<Tensor(std::int64_t)>& part);
// Throws if the axis is too long to be written out position by position.
void check_unrollable(const Axis& axis);
// Along the last axis, which is static. A scalar counts as one element.
Tensor concat(Space& space, std::vector<Tensor> parts);
std::vector<Tensor> split(Space& space, const Tensor& x);
// Keeps x's lengths, which lead, and reads the rest as `static_axes`.
Tensor reshape(Space& space, Tensor x, const Axes& static_axes);

}  // namespace heed::frontend
