// Local algebra. Each rule makes the graph smaller, or moves a repetition (a broadcast, a rename, a
// past) towards the outputs, so that work is done before it is repeated.
#include <algorithm>
#include <array>
#include <cmath>

#include "ir/elementwise.h"
#include "passes/labels.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {
namespace {

using namespace ir;
using enum Function;
using Result = std::optional<Value>;

class Simplifier {
 public:
  Simplifier(Builder& builder, const Node& node, bool first_operand_is_shared)
      : b_(builder),
        graph_(builder.graph()),
        node_(node),
        x_(node.operands),
        shared_(first_operand_is_shared) {}

  Result run() {
    if (const Result sunk = sink_reindexing()) return sunk;
    return std::visit(*this, node_.op);
  }

  Result operator()(const op::Map& op) {
    if (const Result folded = fold(op.function)) return folded;
    // Rows and scalars broadcast by themselves.
    std::vector<Value> operands = x_;
    for (Value& operand : operands) {
      const auto* repeat = graph_[operand].as<op::Broadcast>();
      if (repeat != nullptr && (repeat->from.empty() || repeat->from == repeat->to))
        operand = source(operand);
    }
    return operands == x_ ? Result{} : b_.map(op.function, operands);
  }

  Result operator()(const op::Convert&) {
    const auto value = graph_.constant(x_[0]);
    return value ? b_.constant(convert(*value, node_.type.element), node_.type.element) : Result{};
  }

  Result operator()(const op::Broadcast& op) {
    const auto* inner = graph_[x_[0]].as<op::Broadcast>();
    if (inner == nullptr) return op.from == op.to ? x_[0] : Result{};
    return b_.broadcast(source(x_[0]), relabel(inner->from, inner->to, op.from), op.to,
                        node_.type.shape, node_.type.rows);
  }

  Result operator()(const op::Reshape&) {
    if (graph_[x_[0]].is<op::Reshape>()) return b_.reshape(source(x_[0]), node_.type.shape);
    return uniform();
  }

  Result operator()(const op::Slice& op) {
    const Node whole = graph_[x_[0]];
    const std::int64_t size = node_.type.shape[op.axis];
    if (const auto* inner = whole.as<op::Slice>(); inner != nullptr && inner->axis == op.axis) {
      return b_.slice(whole.operands[0], op.axis, inner->offset + op.offset, size);
    }
    if (const auto* concat = whole.as<op::Concat>(); concat != nullptr && concat->axis == op.axis) {
      std::int64_t offset = op.offset;
      for (const Value part : whole.operands) {
        const std::int64_t part_size = graph_[part].type.shape[op.axis];
        if (offset >= 0 && offset + size <= part_size) return b_.slice(part, op.axis, offset, size);
        offset -= part_size;
      }
    }
    return uniform();
  }

  Result operator()(const op::Last&) { return uniform(); }

  Result operator()(const op::Carry&) {
    return graph_.constant(x_[0]) == graph_.constant(x_[1]) ? uniform() : Result{};
  }

  Result operator()(const op::Reduce& op) {
    if (op.kind != op::Reduce::Kind::Sum) return uniform();
    if (is(0, 0)) return b_.constant(0);
    const Node term = graph_[x_[0]];
    if (shared_) return {};
    if (const auto* inner = term.as<op::Reduce>();
        inner != nullptr && inner->kind == op.kind && !op.over.has(kBatch)) {
      return b_.sum(term.operands[0], inner->from, relabel(op.to, op.from, inner->to),
                    inner->over | op.over);
    }
    if (!term.applies(Mul)) return {};
    const auto labels = [&](int i) {
      return graph_[term.operands[i]].type.shape.empty() ? Labels() : op.from;
    };
    return b_.dot(term.operands[0], labels(0), term.operands[1], labels(1), op.to, op.over);
  }

  Result operator()(const op::Dot& op) {
    if (is(0, 0) || is(1, 0)) return b_.constant(0);
    std::array<Value, 2> x{x_[0], x_[1]};
    std::array<Labels, 2> labels{op.left, op.right};
    Rows over = op.over;
    for (const int i : {0, 1}) {
      const Rows other_rows = graph_[x[1 - i]].type.rows;
      // The contraction itself repeats an operand along whatever the other one has.
      if (const auto* repeat = graph_[x[i]].as<op::Broadcast>()) {
        const Labels inner = relabel(repeat->from, repeat->to, labels[i]);
        if (without(labels[i], inner + labels[1 - i]).empty() &&
            (graph_[source(x[i])].type.rows | other_rows).covers(over)) {
          x[i] = source(x[i]);
          labels[i] = inner;
        }
      }
    }
    for (const int i : {0, 1}) {
      // What only one operand has is summed before the multiplication.
      const Rows own = over - graph_[x[1 - i]].type.rows;
      const Labels kept = common(labels[i], labels[1 - i] + op.to);
      x[i] = b_.sum(x[i], labels[i], kept, own);
      labels[i] = kept;
      over = over - own;
    }
    if (over.empty() && without(labels[0], op.to).empty()) {
      const auto spread = [&](int i) {
        return b_.broadcast(x[i], labels[i], op.to, node_.type.shape);
      };
      const Value left = spread(0);
      return b_.mul(left, spread(1));
    }
    return x[0] == x_[0] && x[1] == x_[1] ? Result{}
                                          : b_.dot(x[0], labels[0], x[1], labels[1], op.to, over);
  }

  Result operator()(const auto&) { return {}; }

 private:
  Value source(Value view) const { return graph_[view].operands[0]; }
  bool is(int i, double value) const { return graph_.constant(x_[i]) == value; }

  // An operator that only picks elements gives a constant if its operand is one.
  Result uniform() {
    const auto value = graph_.constant(x_[0]);
    return value ? b_.constant(*value, node_.type.element) : Result{};
  }

  Result fold(Function function) {
    std::array<double, 3> values{};
    bool known = true;
    for (std::size_t i = 0; i < x_.size() && known; ++i) {
      known = graph_.constant(x_[i]).has_value();
      values[i] = graph_.constant(x_[i]).value_or(0);
    }
    if (known) return b_.constant(elementwise(function).value(values.data()), node_.type.element);
    switch (function) {
      case Copy:
        return x_[0];
      case Neg:
        return graph_[x_[0]].applies(Neg) ? source(x_[0]) : Result{};
      case Add:
        for (const int i : {0, 1}) {
          if (is(i, 0)) return x_[1 - i];
          if (graph_[x_[i]].applies(Neg)) return b_.sub(x_[1 - i], source(x_[i]));
        }
        return {};
      case Sub:
        return is(1, 0) ? x_[0] : is(0, 0) ? b_.map(Neg, {x_[1]}) : Result{};
      case Mul:
        for (const int i : {0, 1}) {
          if (is(i, 0)) return b_.constant(0);
          if (is(i, 1)) return x_[1 - i];
        }
        return {};
      case Div:
        return is(1, 1) ? x_[0] : Result{};
      case Select:
        if (const auto condition = graph_.constant(x_[0])) return x_[*condition != 0 ? 1 : 2];
        return x_[1] == x_[2] ? x_[1] : rectifier();
      case Pow:
        return power();
      default:
        return {};
    }
  }

  // where(x <= 0, 0, x). As one function, its gradient does not need x to be stored.
  Result rectifier() {
    const Node condition = graph_[x_[0]];
    const bool matches = condition.applies(LessEqual) && condition.operands[0] == x_[2] &&
                         graph_.constant(condition.operands[1]) == 0 && is(1, 0);
    return matches ? b_.map(Relu, {x_[2]}) : Result{};
  }

  Result power() {
    const double exponent = graph_.constant(x_[1]).value_or(NAN);
    const double size = std::abs(exponent);
    if (size == 0) return b_.constant(1);
    if (size != 0.5 && size != 1 && size != 2 && size != 3 && size != 4) return {};
    // Dividing first keeps the slope at 0 infinite, where dividing last would make it NaN.
    Value base = size == 0.5 ? b_.map(Sqrt, {x_[0]}) : x_[0];
    if (exponent < 0) base = b_.div(b_.constant(1), base);
    Value result = base;
    for (int factors = 2; factors <= size; ++factors) result = b_.mul(result, base);
    return result;
  }

  // f(past(x)) = past(f(x)), and likewise for a rename, if f's other operands have none of the
  // indices involved. f then runs once for each position, not once for each pair.
  Result sink_reindexing() {
    Rows over;
    if (const auto* reduce = node_.as<op::Reduce>()) {
      over = reduce->over;
    } else if (const auto* dot = node_.as<op::Dot>()) {
      over = dot->over;
    } else if (!node_.is<op::Map, op::Convert, op::Reshape, op::Slice, op::Concat, op::Gather>()) {
      return {};
    }
    const auto found =
        std::ranges::find_if(x_, [&](Value x) { return graph_[x].is<op::Rename, op::Past>(); });
    if (found == x_.end()) return {};
    const Op view = graph_[*found].op;
    Rows involved;
    if (const auto* past = std::get_if<op::Past>(&view)) {
      involved = {past->prefix, *graph_.indices[past->prefix].parent};
    } else {
      for (const auto& [from, to] : std::get<op::Rename>(view).pairs) involved |= {from, to};
    }
    if (!(over & (involved | Rows{kBatch})).empty()) return {};
    std::vector<Value> operands = x_;
    for (Value& operand : operands) {
      if (graph_[operand].op == view) {
        operand = source(operand);
      } else if (!(graph_[operand].type.rows & involved).empty()) {
        return {};
      }
    }
    return b_.add_node(view, {b_.name(b_.add_node(node_.op, operands, node_.type), node_.name)});
  }

  Builder& b_;
  const Graph& graph_;
  const Node& node_;
  const std::vector<Value>& x_;
  bool shared_;
};

}  // namespace

Graph simplify(const Graph& graph, const CompileOptions&) {
  // One rule's result may suit another. The bound only guards against rules that undo each other.
  constexpr int kMaxRounds = 12;
  Graph result = prune(graph);
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = false;
    const auto users = result.users();
    result = rewrite(result, [&](Builder& builder, const Node& node, Value old) {
      const bool shared = !node.operands.empty() && users[result[old].operands[0]].size() > 1;
      const Result simpler = Simplifier(builder, node, shared).run();
      // A broadcast of rows is replaced by its operand, which the rewriter then broadcasts again.
      changed |= simpler && !(node.is<op::Broadcast>() && simpler == node.operands[0]);
      return simpler;
    });
  }
  return result;
}

}  // namespace heed::passes
