// The graph IR: a system of recurrence equations in SSA form.
//
// A value that changes from step to step has the step's index among its rows, and a loop is a cycle
// through a Carry. Regions say how the equations are run (which form a scan, which share a kernel)
// and never change what they mean.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/ops.h"
#include "ir/port.h"
#include "ir/type.h"

namespace heed::ir {

// A position in Graph::nodes.
using Value = int;

struct Location {
  int file = 0;  // A position in Graph::files.
  int line = 0;  // From 1; 0 if unknown.
  int column = 0;
};

struct Node {
  Op op;
  std::vector<Value> operands;
  Type type;
  std::string name;  // The user's name for the value, if it has one.
  Location where;
  bool stored = false;  // Within a kernel: written to memory, not computed where it is used.

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class... T>
  bool is() const {
    return (std::holds_alternative<T>(op) || ...);
  }
  // There before any kernel runs.
  bool is_given() const { return is<op::Input, op::Parameter, op::Constant>(); }
  // Whether any one element can be computed alone, from one element of each operand.
  bool is_pointwise() const {
    return !is<op::Concat, op::Reduce, op::Dot, op::Argmax, op::Softmax, op::SoftmaxGrad,
               op::Scatter, op::PastGrad, op::Distinct, op::Collect, op::Pack>();
  }
  bool is_cotangent() const { return is<op::Input>() && as<op::Input>()->cotangent; }
  // Of an Input or a Parameter.
  std::optional<Port> port() const;
  bool applies(Function function) const {
    return is<op::Map>() && as<op::Map>()->function == function;
  }
};

// Runs over the batch (index 0), over a length, or from 0 to its parent inclusive. A value with a
// prefix index among its rows has the parent too.
struct Index {
  std::string name;
  int length = -1;  // A position in Graph::lengths; -1 for the batch.
  std::optional<IndexId> parent;
  bool distinct =
      false;  // See op::Grouped. Its length is a bound, and an example may have none of it.
};

struct Output {
  Port port;
  Value value = 0;
  bool total = false;  // Batching sums it over the examples.
};

// The nodes [begin, end). Regions nest, and are listed outermost first, in node order.
struct Region {
  enum class Kind : std::uint8_t {
    Scan,
    ReverseScan,
    Fused,  // The rest are kernels.
    Product,
    Attention,
    AttentionGrad,
  };
  Kind kind = Kind::Scan;
  Value begin = 0;
  Value end = 0;
  Rows rows;  // A scan's one index; the rows that a kernel runs over in parallel.

  bool is_scan() const { return kind == Kind::Scan || kind == Kind::ReverseScan; }
  bool contains(Value value) const { return begin <= value && value < end; }
};

struct Graph {
  std::vector<std::string> files;
  std::vector<std::string> lengths;  // Each is at least 1, and differs from example to example.
  std::vector<Index> indices{Index{"b"}};
  // Once batched, every value with rows has the batch among them, since lengths depend on it.
  bool batched = false;
  // In decoding, the index that the caller advances one step at a time.
  std::optional<IndexId> stepped;
  std::optional<IndexId> beam;  // In search, the index over the hypotheses of an example.
  std::vector<Node> nodes;
  std::vector<Output> outputs;
  std::vector<Region> regions;

  const Node& operator[](Value value) const { return nodes[value]; }
  Value size() const { return static_cast<Value>(nodes.size()); }

  // The name gets a suffix if it is taken. Throws UserError past kMaxIndices.
  IndexId add_index(const std::string& name, int length, std::optional<IndexId> parent = {});
  // `rows` and the parents of its prefix indices.
  Rows with_parents(Rows rows) const;
  // To be filled again. Its outputs still name the old values.
  Graph without_nodes() const {
    return {files, lengths, indices, batched, stepped, beam, {}, outputs};
  }
  // Null if there is no such output.
  const Output* find_output(const Port& port) const;
  // The regions that are scans, the outermost first.
  std::vector<Region> scans() const;
  // For each value, whether it is an output.
  std::vector<bool> output_values() const;
  // For each value, the nodes that use it, once for each use.
  std::vector<std::vector<Value>> users() const;
  // For each value, whether it is such a node or depends on one.
  std::vector<bool> dependents(const std::function<bool(const Node&)>& is_source) const;
  std::optional<double> constant(Value value) const;
  bool is_product(const Node& node) const {
    return node.is<op::Dot>() && nodes[node.operands[1]].is<op::Pack>();
  }
  // "file:line:column"
  std::string describe(Location where) const;
};

}  // namespace heed::ir
