// The typing rule of each primitive.
#include <algorithm>
#include <map>

#include "ir/elementwise.h"
#include "ir/error.h"
#include "ir/verify.h"

namespace heed::ir {
namespace {

// The size of each label of a contraction.
class LabelSizes {
 public:
  void bind(const Labels& labels, const Shape& shape) {
    require(labels.size() == shape.size(), "labels must match the rank");
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      require(labels.find(labels[axis]) == axis, "a label repeats");
      require(sizes_.emplace(labels[axis], shape[axis]).first->second == shape[axis],
              "a label has two sizes");
    }
  }

  Shape shape(const Labels& labels) {
    Shape shape;
    for (const char label : labels) {
      require(sizes_.contains(label), "a label is unbound");
      shape.push_back(sizes_[label]);
    }
    bind(labels, shape);
    return shape;
  }

 private:
  std::map<char, std::int64_t> sizes_;
};

class Rules {
 public:
  Rules(const Graph& graph, std::span<const Value> operands, const Type& given)
      : graph_(graph), operands_(operands), given_(given) {
    for (const Value operand : operands) rows_ |= graph[operand].type.rows;
  }

  Type operator()(const op::Input&) const { return source(given_); }
  Type operator()(const op::Parameter&) const { return source({Element::F32, {}, given_.shape}); }
  Type operator()(const op::Constant&) const { return source({given_.element, {}, {}}); }
  Type operator()(const op::Position& op) const {
    return source({Element::F32, batch() | graph_.with_parents({length_index(op.index)}), {}});
  }
  Type operator()(const op::Length& op) const {
    const Rows parents = graph_.with_parents({length_index(op.index)}) - Rows{op.index};
    return source({Element::F32, batch() | parents, {}});
  }
  Type operator()(const op::Iota&) const {
    require(given_.shape.size() == 1, "iota is a vector");
    return source({Element::F32, {}, {given_.shape[0]}});
  }
  Type operator()(const op::Random&) const {
    return source({Element::F32, given_.rows, given_.shape});
  }

  Type operator()(const op::Map& op) const {
    arity(elementwise(op.function).arity);
    const bool selects = op.function == Function::Select;
    Type result{x(selects ? 1 : 0).element, rows_, {}};
    require(result.element == Element::F32 || selects || op.function == Function::Copy,
            "arithmetic is on f32");
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      require(x(i).element == (selects && i == 0 ? Element::F32 : result.element),
              "operands differ in element type");
      if (x(i).shape.empty()) continue;
      require(result.shape.empty() || result.shape == x(i).shape, "operands differ in shape");
      result.shape = x(i).shape;
    }
    return result;
  }
  Type operator()(const op::Convert&) const {
    arity(1);
    require(x(0).element != Element::U8, "only a product reads u8");
    return {given_.element, rows_, x(0).shape};
  }
  Type operator()(const op::Broadcast& op) const {
    arity(1);
    LabelSizes sizes;
    sizes.bind(op.to, given_.shape);
    require(sizes.shape(op.from) == x(0).shape, "a broadcast changes a size");
    return {x(0).element, graph_.with_parents(rows_ | given_.rows), given_.shape};
  }
  Type operator()(const op::Reshape&) const {
    arity(1);
    require(element_count(given_.shape) == element_count(x(0).shape), "a reshape changes the size");
    return {x(0).element, rows_, given_.shape};
  }
  Type operator()(const op::Slice& op) const {
    arity(1);
    Type result = x(0);
    require(op.axis >= 0 && op.axis < result.shape.size() && op.axis < given_.shape.size(),
            "no such axis");
    require(op.offset >= 0 && op.offset <= result.shape[op.axis] - given_.shape[op.axis],
            "a slice is out of range");
    result.shape[op.axis] = given_.shape[op.axis];
    return result;
  }
  Type operator()(const op::Concat& op) const {
    require(!operands_.empty() && op.axis >= 0 && op.axis < x(0).shape.size(), "no such axis");
    Type result{x(0).element, rows_, x(0).shape};
    for (std::size_t i = 1; i < operands_.size(); ++i) {
      Shape rest = x(i).shape;
      require(rest.size() == result.shape.size(), "parts differ in rank");
      rest[op.axis] = result.shape[op.axis] += rest[op.axis];
      require(rest == result.shape && x(i).element == result.element, "parts differ in type");
    }
    return result;
  }

  Type operator()(const op::Reduce& op) const {
    arity(1);
    real(0);
    LabelSizes sizes;
    sizes.bind(op.from, x(0).shape);
    return {Element::F32, without(op.over), sizes.shape(op.to)};
  }
  Type operator()(const op::Dot& op) const {
    arity(2);
    real(0);
    real(1);
    LabelSizes sizes;
    sizes.bind(op.left, x(0).shape);
    sizes.bind(op.right, x(1).shape);
    return {Element::F32, without(op.over), sizes.shape(op.to)};
  }
  Type operator()(const op::Argmax&) const {
    arity(2);
    require(x(0).shape.size() == 1 && x(0).element == Element::F32 && x(1).shape.empty() &&
                x(1).element == Element::F32,
            "argmax takes a vector and a condition");
    return {Element::I32, rows_, {}};
  }
  Type operator()(const op::Softmax& op) const {
    arity(1);
    without({length_index(op.index)});
    require(x(0).element == Element::F32, "softmax is on f32");
    return x(0);
  }
  Type operator()(const op::SoftmaxGrad& op) const {
    arity(2);
    without({length_index(op.index)});
    require(
        x(0).shape == x(1).shape && x(0).element == Element::F32 && x(1).element == Element::F32,
        "weights and gradient differ in type");
    return {Element::F32, rows_, x(0).shape};
  }
  Type operator()(const op::Gather&) const {
    with_id();
    require(!x(0).shape.empty(), "a table has an axis");
    return {x(0).element, rows_, Shape(x(0).shape.begin() + 1, x(0).shape.end())};
  }
  Type operator()(const op::Scatter& op) const {
    with_id();
    real(0);
    require(!given_.shape.empty(), "a table has an axis");
    Shape shape = x(0).shape;
    shape.insert(shape.begin(), given_.shape[0]);
    return {Element::F32, without(op.over), shape};
  }

  Type operator()(const op::Carry& op) const {
    arity(2);
    require(!graph_.indices[length_index(op.index)].parent, "a prefix has no recurrence");
    require(given_.rows.has(op.index) && given_.rows.covers(rows_), "a carry lacks a row");
    require(!x(0).rows.has(op.index), "an initial value depends on the step");
    for (const IndexId index : given_.rows.list()) {
      require(graph_.indices[index].parent != op.index, "a carried value changes size");
    }
    for (const int i : {0, 1}) {
      require(x(i).element == given_.element && (x(i).shape == given_.shape || x(i).shape.empty()),
              "a carry changes type");
    }
    return given_;
  }
  Type operator()(const op::Last& op) const {
    arity(1);
    return {x(0).element, without({length_index(op.index)}), x(0).shape};
  }
  Type operator()(const op::Rename& op) const {
    arity(1);
    Rows from;
    Rows to;
    for (const auto& [old_index, new_index] : op.pairs) {
      const Index& before = graph_.indices[length_index(old_index)];
      const Index& after = graph_.indices[length_index(new_index)];
      require(before.length == after.length && before.parent == after.parent,
              "a rename changes an extent");
      from |= {old_index};
      to |= {new_index};
    }
    const Rows result = without(from) | to;
    require(result.size() == rows_.size() && from.size() == op.pairs.size(),
            "a rename merges rows");
    return {x(0).element, result, x(0).shape};
  }
  Type operator()(const op::Past& op) const {
    arity(1);
    without({parent(op.prefix)});
    return {x(0).element, rows_ | Rows{op.prefix}, x(0).shape};
  }
  Type operator()(const op::PastGrad& op) const {
    arity(1);
    real(0);
    without({op.prefix, parent(op.prefix)});
    return {Element::F32, without({op.prefix}), x(0).shape};
  }
  Type operator()(const op::Distinct& op) const {
    arity(1);
    require(x(0) == Type{Element::I32, {length_index(op.position), kBatch}, {}} &&
                graph_.indices[length_index(op.token)].distinct &&
                graph_.indices[op.token].length == graph_.indices[op.position].length,
            "only a batch of sequences of ids is grouped");
    return {Element::I32, {op.token, kBatch}, {}};
  }
  Type operator()(const op::Share& op) const { return regrouped(op, op.token, op.position); }
  Type operator()(const op::Collect& op) const { return regrouped(op, op.position, op.token); }
  Type operator()(const op::Pack& op) const {
    arity(1);
    require(x(0).shape.size() == (rows_.empty() ? 2 : 1) && op.axis >= 0 &&
                op.axis < x(0).shape.size() && given_.element != Element::I32,
            "only matrices are packed");
    real(0);
    return {given_.element, rows_, x(0).shape};
  }

 private:
  const Type& x(std::size_t i) const { return graph_[operands_[i]].type; }
  Rows batch() const { return given_.rows & Rows{kBatch}; }
  void arity(std::size_t count) const {
    require(operands_.size() == count, "wrong number of operands");
  }
  void real(std::size_t i) const { require(x(i).element != Element::I32, "ids are not numbers"); }
  Type source(const Type& type) const {
    arity(0);
    return type;
  }
  void with_id() const {
    arity(2);
    require(x(1).element == Element::I32 && x(1).shape.empty(), "an id is an i32 scalar");
  }
  Type regrouped(const op::Grouped& op, IndexId from, IndexId to) const {
    arity(2);
    real(0);
    require(graph_[operands_[1]].op == Op(op::Distinct{op}) &&
                x(0).rows == Rows{length_index(from), kBatch},
            "the groups are of other rows");
    return {Element::F32, {length_index(to), kBatch}, x(0).shape};
  }
  IndexId length_index(IndexId index) const {
    require(index > kBatch && index < graph_.indices.size(), "not an index over a length");
    return index;
  }
  IndexId parent(IndexId prefix) const {
    const auto parent = graph_.indices[length_index(prefix)].parent;
    require(parent.has_value(), "not a prefix index");
    return *parent;
  }
  Rows without(Rows over) const {
    require(rows_.covers(over), "no operand has the index");
    const Rows rest = rows_ - over;
    require(graph_.with_parents(rest) == rest, "a prefix outlives its parent");
    require(rest.empty() || !over.has(kBatch), "a length outlives its example");
    return rest;
  }

  const Graph& graph_;
  std::span<const Value> operands_;
  const Type& given_;
  Rows rows_;
};

}  // namespace

Type infer_type(const Graph& graph, const Op& op, std::span<const Value> operands,
                const Type& given) {
  Type type = std::visit(Rules(graph, operands, given), op);
  require(std::ranges::all_of(type.shape, [](std::int64_t size) { return size > 0; }),
          "an axis is empty");
  require(graph.with_parents(type.rows) == type.rows, "a prefix lacks its parent");
  return type;
}

}  // namespace heed::ir
