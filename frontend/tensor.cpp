// Allots indices, and moves tensors between them.
#include "frontend/tensor.h"

#include <algorithm>
#include <cctype>

#include "frontend/algebra.h"
#include "frontend/diagnostics.h"
#include "frontend/limits.h"

namespace heed::frontend {
namespace {

bool contains(const Indices& indices, const Index& index) {
  return std::ranges::find(indices, index) != indices.end();
}

int place(const Indices& indices, const Index& index) {
  return static_cast<int>(std::ranges::find(indices, index) - indices.begin());
}

ir::Shape shape(const Indices& indices) { return frontend::shape(axes(indices)); }

// Gives x one more feature axis, of size 1, as its last dim.
Tensor as_one_element(Space& space, Tensor x) {
  x.dims = {space.fresh(number_axis(1))};
  x.features = x.features + x.dims;
  x.node = space.build.reshape(x.node, shape(x.features));
  return x;
}

}  // namespace

ir::Rows rows(const Indices& indices) {
  ir::Rows all;
  for (const Index& index : indices) {
    if (index.is_row()) all |= {index.id};
  }
  return all;
}

Indices statics(Indices indices) {
  std::erase_if(indices, [](const Index& index) { return index.is_row(); });
  return indices;
}

Axes axes(const Indices& indices) {
  Axes all;
  for (const Index& index : indices) all.push_back(index.axis);
  return all;
}

void check_limits(const Indices& indices) { shape(indices); }

Indices operator+(Indices a, const Indices& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Indices operator-(Indices a, const Indices& b) {
  std::erase_if(a, [&](const Index& index) { return contains(b, index); });
  return a;
}

std::string Tensor::type() const {
  if (dims.empty()) return ids ? "an id of " + ids->text() : "a scalar";
  return text(axes()) + (ids ? " of " + ids->text() : "");
}

Index Space::first_outside(const Axis& axis, ir::Rows taken, const std::string& name) {
  ir::Graph& graph = build.graph();
  for (ir::IndexId id = 0; id < std::ssize(graph.indices); ++id) {
    const ir::Index& index = graph.indices[id];
    if (index.length == axis.length && index.parent == axis.until && !taken.has(id)) {
      return {axis, id};
    }
  }
  std::string lower = axis.until ? "past" : axis.name;
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return {axis, graph.add_index(name.empty() ? lower : name, axis.length, axis.until)};
}

Index Space::fresh(const Axis& axis, ir::Rows taken, const std::string& name) {
  if (!axis.is_length()) return {axis, next_label_++};
  return first_outside(axis, taken | rows(bound_), name);
}

Indices Space::spare(const Indices& dims, ir::Rows taken) {
  taken |= rows(bound_);
  Indices result;
  for (const Index& dim : dims) {
    const bool stays = dim.is_row() && !taken.has(dim.id);
    result.push_back(stays ? dim : fresh(dim.axis, taken | rows(dims)));
    taken |= rows({result.back()});
  }
  return result;
}

Indices Space::ascending(const Axes& axes) {
  Indices result;
  ir::Rows passed;
  for (const Axis& axis : axes) {
    result.push_back(fresh(axis, passed));
    for (int id = 0; axis.is_length() && id <= result.back().id; ++id) passed |= {id};
  }
  return result;
}

void Space::spend(std::int64_t steps) {
  spent_ += steps;
  if (spent_ > kMaxSteps) {
    throw error({}, "checking the spec takes more than {} steps", kMaxSteps).fatal();
  }
  if (build.graph().size() <= kMaxNodes) return;
  throw error({}, "the model has more than {} operations", kMaxNodes).fatal();
}

Space::Binding::Binding(Space& space, const Indices& indices)
    : space_(space), outer_(space.bound_.size()) {
  for (const Index& index : indices) add(index);
}

Indices Space::Binding::indices() const {
  return {space_.bound_.begin() + static_cast<std::ptrdiff_t>(outer_), space_.bound_.end()};
}

Tensor scalar(Space& space, double value) { return {space.build.constant(value)}; }

Tensor filled(Space& space, double value, const Axes& axes) {
  return close(space, scalar(space, value), space.ascending(axes));
}

Tensor position(Space& space, const Index& index) {
  if (index.is_row()) return {space.build.position(index.id)};
  return {space.build.iota(index.axis.size), {}, {index}};
}

Tensor extent(Space& space, const Axis& axis) {
  if (!axis.is_length()) return scalar(space, static_cast<double>(axis.size));
  return {space.build.length(space.primary(axis).id)};
}

Tensor to_floats(Space& space, Tensor x) {
  x.node = space.build.convert(x.node, ir::Element::F32);
  x.ids.reset();
  return x;
}

Tensor to_ids(Space& space, Tensor x, const std::optional<Axis>& axis) {
  if (axis) x.node = space.build.convert(x.node, ir::Element::I32);
  x.ids = axis;
  return x;
}

Tensor at(Space& space, Tensor x, const Indices& subscripts, ir::Rows taken) {
  const Indices rest = space.spare({x.dims.begin() + std::ssize(subscripts), x.dims.end()},
                                   taken | rows(subscripts));
  const Indices targets = subscripts + rest;
  const Indices features = x.features;
  Indices labelled = x.features - x.dims;
  std::vector<std::pair<ir::IndexId, ir::IndexId>> moves;
  std::vector<std::pair<Index, Index>> diagonals;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (x.dims[i].is_row()) {
      moves.emplace_back(x.dims[i].id, targets[i].id);
      continue;
    }
    // A label cannot repeat, so a diagonal is picked out afterwards.
    const bool repeats = contains(labelled, targets[i]);
    labelled.push_back(repeats ? space.fresh(targets[i].axis) : targets[i]);
    if (repeats) diagonals.emplace_back(labelled.back(), targets[i]);
    x.features[place(features, x.dims[i])] = labelled.back();
  }
  x.node = space.build.rename(x.node, moves);
  x.dims = rest;
  for (const auto& [copy, index] : diagonals) {
    x = where_equal(space, x, copy, position(space, index));
  }
  return x;
}

Tensor close(Space& space, const Tensor& x, const Indices& indices) {
  Tensor whole = cover(space, at(space, x, {}, rows(indices)), indices);
  whole.dims = indices + whole.dims;
  check_limits(whole.dims);
  return whole;
}

Indices open_alike(Space& space, std::vector<Tensor>& tensors) {
  Indices dims;
  for (Tensor& x : tensors) {
    if (x.dims.empty()) continue;
    if (dims.empty()) dims = space.spare(x.dims);
    x = at(space, x, dims);
  }
  return dims;
}

Tensor cover(Space& space, Tensor x, const Indices& indices) {
  const Indices features = (statics(indices) - x.features) + x.features;
  const ir::Rows wanted = space.build.graph().with_parents(rows(indices));
  x.node = space.build.broadcast(x.node, labels(x.features, features), labels(features, features),
                                 shape(features), wanted);
  x.features = features;
  return x;
}

Indices common_features(const std::vector<Tensor>& tensors) {
  Indices all;
  for (const Tensor& x : tensors) all = all + (x.features - all);
  for (const Tensor& x : tensors) {
    if (x.features.size() == all.size()) return x.features;
  }
  std::ranges::sort(all, {}, &Index::id);  // Indices bound further out are older.
  return all;
}

ir::Labels labels(const Indices& part, const Indices& all) {
  const ir::Labels letters = ir::default_labels(all.size());
  ir::Labels result;
  for (const Index& index : part) result += letters.at(place(all, index));
  return result;
}

ir::Value arrange(Space& space, const Tensor& x, const Indices& features) {
  const ir::Shape sizes = shape(features);
  return space.build.broadcast(x.node, labels(x.features, features), labels(features, features),
                               sizes);
}

Indices natural_features(const Tensor& x) { return (x.features - x.dims) + statics(x.dims); }

Tensor fix(Space& space, Tensor x, const Index& index, std::int64_t value) {
  if (!contains(x.features, index)) return x;
  const int axis = place(x.features, index);
  x.features = x.features - Indices{index};
  x.dims = x.dims - Indices{index};
  const ir::Shape sizes = shape(x.features);
  // Gates are slices of the flat vector that they were reshaped from, which fuse with its producer.
  const ir::Node source = space.build.graph()[x.node];
  const bool flat = axis == 0 && source.is<ir::op::Reshape>() &&
                    space.build.type(source.operands[0]).shape.size() == 1;
  const std::int64_t count = ir::element_count(sizes);
  x.node = flat ? space.build.slice(source.operands[0], 0, value * count, count)
                : space.build.slice(x.node, axis, value, 1);
  x.node = space.build.reshape(x.node, sizes);
  return x;
}

Tensor stack(Space& space, std::vector<Tensor> parts, const Axis& axis) {
  const Indices dims = open_alike(space, parts);
  const Indices inner = common_features(parts);
  const Indices outer{space.fresh(axis)};
  const ir::Shape sizes = shape(outer + inner);
  check_limits(outer + dims);
  std::vector<ir::Value> nodes;
  for (const Tensor& part : parts) {
    const ir::Value node = arrange(space, part, inner);
    nodes.push_back(inner.empty() ? space.build.reshape(node, {1}) : node);
  }
  return {space.build.reshape(space.build.concat(nodes, 0), sizes), outer + dims, outer + inner,
          parts[0].ids};
}

void check_unrollable(const Axis& axis) {
  if (axis.size <= kMaxUnroll) return;
  throw error({}, "this is written out for each of {} positions, and the limit is {}", axis.size,
              kMaxUnroll);
}

Tensor unroll(Space& space, const Index& index, const std::function<Tensor(std::int64_t)>& part) {
  check_unrollable(index.axis);
  std::vector<Tensor> parts;
  for (std::int64_t value = 0; value < index.axis.size; ++value) {
    parts.push_back(part(value));
    space.spend(1);
  }
  return at(space, stack(space, std::move(parts), index.axis), {index});
}

Tensor concat(Space& space, std::vector<Tensor> parts) {
  for (Tensor& part : parts) {
    if (part.dims.empty()) part = as_one_element(space, part);
  }
  const Indices lead = space.spare({parts[0].dims.begin(), parts[0].dims.end() - 1});
  std::vector<Tensor> outsides;
  std::optional<Axis> total;
  for (Tensor& part : parts) {
    part = at(space, part, lead);
    outsides.push_back({.features = part.features - part.dims});
    total = total ? combine(Axis::Kind::Sum, *total, part.dims[0].axis) : part.dims[0].axis;
  }
  const Indices outer = common_features(outsides);
  const Indices joined{space.fresh(*total)};
  check_limits(outer + joined);
  std::vector<ir::Value> nodes;
  nodes.reserve(parts.size());
  for (const Tensor& part : parts) nodes.push_back(arrange(space, part, outer + part.dims));
  return {space.build.concat(nodes, static_cast<int>(outer.size())), lead + joined, outer + joined};
}

std::vector<Tensor> split(Space& space, const Tensor& x) {
  const int axis = place(x.features, x.dims.back());
  std::vector<Tensor> parts;
  std::int64_t offset = 0;
  for (const Axis& summand : x.dims.back().axis.summands()) {
    Tensor part{space.build.slice(x.node, axis, offset, summand.size), x.dims, x.features, x.ids};
    part.features[axis] = part.dims.back() = space.fresh(summand);
    parts.push_back(std::move(part));
    offset += summand.size;
  }
  return parts;
}

Tensor reshape(Space& space, Tensor x, const Axes& static_axes) {
  const Indices added = space.ascending(static_axes);
  const Indices features = (x.features - x.dims) + added;
  x.node = space.build.reshape(arrange(space, x, natural_features(x)), shape(features));
  x.dims = (x.dims - statics(x.dims)) + added;
  x.features = features;
  return x;
}

}  // namespace heed::frontend
