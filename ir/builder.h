// Appends nodes to a graph, inferring their types and sharing equal ones. Ill-typed operands are
// the caller's bug, and throw InternalError.
#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace heed::ir {

class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  Graph& graph() const { return graph_; }
  // By value: appending a node moves the others.
  Type type(Value value) const { return graph_[value].type; }

  // Later nodes come from this place in the source.
  void locate(Location where) { where_ = where; }
  // Names the value, unless it has a name or is a constant.
  Value name(Value value, const std::string& name);

  // `type` gives what the operator and operands leave open (see infer_type).
  Value add_node(Op op, std::vector<Value> operands, const Type& type = {});

  Value input(const std::string& name, const Type& type);
  Value parameter(const std::string& name, const Shape& shape, bool frozen = false);
  Value constant(double value, Element element = Element::F32);
  Value filled(double value, const Type& type);
  Value position(IndexId index);
  Value length(IndexId index);
  Value iota(std::int64_t size);
  // A fresh draw for each point of `rows` and `shape`, independent of every other call.
  Value random(Rows rows, const Shape& shape, bool shared = false);

  Value map(Function function, std::vector<Value> operands);
  Value add(Value a, Value b) { return map(Function::Add, {a, b}); }
  Value sub(Value a, Value b) { return map(Function::Sub, {a, b}); }
  Value mul(Value a, Value b) { return map(Function::Mul, {a, b}); }
  Value div(Value a, Value b) { return map(Function::Div, {a, b}); }
  Value equal(Value a, Value b) { return map(Function::Equal, {a, b}); }
  // `yes` where `condition` is not 0. Both sides may be I32.
  Value select(Value condition, Value yes, Value no) {
    return map(Function::Select, {condition, yes, no});
  }
  Value convert(Value x, Element element);

  Value broadcast(Value x, const Labels& from, const Labels& to, const Shape& shape,
                  Rows more_rows = {});
  // Repeats x, a scalar or a value of `shape`, to have that shape and at least `rows`.
  Value expand(Value x, Rows rows, const Shape& shape);
  Value reshape(Value x, const Shape& shape);
  Value slice(Value x, int axis, std::int64_t offset, std::int64_t size);
  Value concat(const std::vector<Value>& parts, int axis);

  // Operands that lack an index of `over` are repeated along it.
  Value reduce(op::Reduce::Kind kind, Value x, const Labels& from, const Labels& to, Rows over);
  Value sum(Value x, const Labels& from, const Labels& to, Rows over = {}) {
    return reduce(op::Reduce::Kind::Sum, x, from, to, over);
  }
  // Over rows alone.
  Value sum(Value x, Rows over);
  Value dot(Value a, const Labels& left, Value b, const Labels& right, const Labels& to,
            Rows over = {});
  Value argmax(Value vector, Value wanted);
  Value softmax(Value scores, IndexId index);
  Value gather(Value table, Value id);
  Value scatter(Value x, Value id, std::int64_t table_size, Rows over);

  // Starts a recurrence. `rows` must hold all the rows that its `next` will have.
  Value open_carry(Value initial, IndexId index, bool reverse, Rows rows);
  void close_carry(Value carry, Value next);
  // x one position earlier (later, in reverse), and `edge` where there is none.
  Value shift(Value x, Value edge, IndexId index, bool reverse);
  Value last(Value x, IndexId index, bool reverse);
  // x read at other indices over the same lengths: pairs of (x's index, replacement). A replacement
  // may be one that x has already (a diagonal) or a prefix index, so past(x) is {{t, prefix}}.
  // Pairs whose first index x lacks are ignored.
  Value rename(Value x, const std::vector<std::pair<IndexId, IndexId>>& pairs);

  // Compositions of the above, safe from overflow.
  Value logsumexp(Value x, const Labels& from, const Labels& to, Rows over = {});
  Value feature_softmax(Value x, int axis);
  // Of a vector of logits against an id; `smoothing` is spread evenly over all classes.
  Value cross_entropy(Value logits, Value id, double smoothing = 0);
  // Draws afresh at each point of `rows` and of x's own rows.
  Value dropout(Value x, double rate, Rows rows);

 private:
  Rows batch() const { return graph_.batched ? Rows{kBatch} : Rows{}; }
  Value append(Op op, std::vector<Value> operands, Type type);
  // The largest element, as a constant for autodiff, and x minus it.
  std::pair<Value, Value> centre(Value x, const Labels& from, const Labels& to, Rows over);

  Graph& graph_;
  Location where_;
  std::int64_t next_site_ = 0;
  std::unordered_multimap<std::size_t, Value> known_;  // By a hash of the node.
};

}  // namespace heed::ir
