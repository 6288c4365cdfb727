// Reverse-mode differentiation: one walk from the last node to the first, with one rule for each
// primitive.
//
// A gradient has the type of its value, so where an operand lacks a row its gradient is a sum over
// that row. A weight's gradient is thus one contraction over all steps and examples, and never
// enters a loop. The gradient of a carry is a carry in the other direction.
#include <algorithm>
#include <limits>
#include <map>

#include "ir/elementwise.h"
#include "ir/error.h"
#include "ir/reach.h"
#include "passes/labels.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {
namespace {

using namespace ir;

bool passes_gradient(const Node& node, std::size_t operand) {
  if (node.type.element != Element::F32) return false;
  if (const auto* map = node.as<op::Map>()) {
    return elementwise(map->function).derivative != nullptr &&
           (map->function != Function::Select || operand != 0);
  }
  return true;
}

class Differentiator {
 public:
  Differentiator(const Graph& forward, const CompileOptions& options)
      : forward_(forward),
        options_(options),
        result_(forward),
        b_(result_),
        pending_(forward.size()) {}

  Graph run() {
    find_active();
    find_guarded();
    seed();
    open_reverse_carries();

    std::vector<Output> gradients;
    for (Value value = forward_.size(); value-- > 0;) {
      const Node& node = forward_[value];
      b_.locate(node.where);
      const std::optional<Value> gradient = total(value);
      if (is_wanted(node)) {
        gradients.push_back(
            {node.port()->gradient(), gradient ? *gradient : b_.filled(0, node.type)});
      }
      if (!gradient) continue;
      if (!node.name.empty() && *gradient >= forward_.size())
        b_.name(*gradient, "grad." + node.name);
      std::visit([&](const auto& op) { back(op, {node, value, *gradient}); }, node.op);
    }
    result_.outputs.insert(result_.outputs.end(), gradients.rbegin(), gradients.rend());
    return std::move(result_);
  }

 private:
  struct Step {
    const Node& node;
    Value y;
    Value g;
  };
  struct Piece {
    op::Slice where;
    Value gradient;
  };
  struct Pending {
    std::optional<Value> sum;
    // The gradients of a value's slices are joined, not each padded with zeros.
    std::vector<Piece> pieces;
  };

  bool is_wanted(const Node& node) const {
    if (const auto* parameter = node.as<op::Parameter>()) return !parameter->frozen;
    const auto* input = node.as<op::Input>();
    return input != nullptr && !input->frozen && options_.input_gradients &&
           node.type.element == Element::F32;
  }

  void seed() {
    require(options_.cotangents || forward_.find_output(Port::loss()) != nullptr,
            "there is no loss to differentiate");
    for (const Output& output : forward_.outputs) {
      if (!active_[output.value] || (!options_.cotangents && output.port != Port::loss())) continue;
      const Node& node = forward_[output.value];
      b_.locate(node.where);
      const op::Input given{.name = output.port.text(), .cotangent = true};
      add_to(output.value, options_.cotangents ? b_.name(b_.add_node(given, {}, node.type),
                                                         output.port.gradient().text())
                                               : b_.filled(1, node.type));
    }
  }

  void add_to(Value x, Value gradient) {
    pending_[x].sum = pending_[x].sum ? b_.add(*pending_[x].sum, gradient) : gradient;
  }

  void find_active() {
    const auto users = forward_.users();
    std::vector<Value> wanted;
    for (Value value = 0; value < forward_.size(); ++value) {
      if (is_wanted(forward_[value])) wanted.push_back(value);
    }
    active_ = reached(forward_, wanted, [&](Value value) {
      std::vector<Value> passing;
      for (const Value user : users[value]) {
        for (std::size_t i = 0; i < forward_[user].operands.size(); ++i) {
          if (forward_[user].operands[i] == value && passes_gradient(forward_[user], i))
            passing.push_back(user);
        }
      }
      return passing;
    });
  }

  // Marks the values that either branch of a select is computed from. For these, a gradient of 0
  // may mean "not taken", and must stay 0 even where the slope is not finite.
  void find_guarded() {
    const auto active = [&](std::vector<Value> values) {
      std::erase_if(values, [&](Value value) { return !active_[value]; });
      return values;
    };
    std::vector<Value> sides;
    for (const Node& node : forward_.nodes) {
      if (node.applies(Function::Select))
        sides.insert(sides.end(), node.operands.begin() + 1, node.operands.end());
    }
    guarded_ = reached(forward_, active(sides),
                       [&](Value value) { return active(forward_[value].operands); });
  }

  // The backward walk reaches a carry's `next` operand before the carry itself. So each reverse
  // carry is opened now, and closed when the walk reaches the forward one.
  void open_reverse_carries() {
    for (Value value = 0; value < forward_.size(); ++value) {
      const Node& node = forward_[value];
      const auto* carry = node.as<op::Carry>();
      if (carry == nullptr || node.operands[1] < value || !active_[node.operands[1]]) continue;
      b_.locate(node.where);
      const Value zeros = b_.filled(0, {.shape = node.type.shape});
      reverse_[value] = b_.open_carry(zeros, carry->index, !carry->reverse, node.type.rows);
      // A default, which `back` replaces if the carry has a gradient.
      b_.close_carry(reverse_[value], zeros);
      send({node, value, 0}, 1, reverse_[value]);
    }
  }

  std::optional<Value> total(Value value) {
    auto& [sum, pieces] = pending_[value];
    const Type& type = forward_[value].type;
    std::ranges::stable_sort(pieces, {}, &Piece::where);
    while (!pieces.empty()) {
      const int axis = pieces[0].where.axis;
      std::vector<Value> parts;
      std::int64_t end = 0;
      const auto pad_to = [&](std::int64_t offset) {
        Shape gap = type.shape;
        gap[axis] = offset - end;
        if (offset > end) parts.push_back(b_.filled(0, {.shape = gap}));
      };
      std::vector<Piece> overlapping;
      for (const Piece& piece : pieces) {
        if (piece.where.axis != axis || piece.where.offset < end) {
          overlapping.push_back(piece);
          continue;
        }
        pad_to(piece.where.offset);
        parts.push_back(piece.gradient);
        end = piece.where.offset + b_.type(piece.gradient).shape[axis];
      }
      pad_to(type.shape[axis]);
      const Value joined = b_.concat(parts, axis);
      sum = sum ? b_.add(*sum, joined) : joined;
      pieces = std::move(overlapping);
    }
    return sum;
  }

  bool wants(const Step& step, int operand) const {
    return active_[step.node.operands[operand]] && passes_gradient(step.node, operand);
  }

  void accumulate(const Step& step, int operand, Value gradient) {
    const Value x = step.node.operands[operand];
    add_to(x, b_.expand(gradient, forward_[x].type.rows, forward_[x].type.shape));
  }

  // Sums the gradient over the rows and features along which the operand was repeated.
  void send(const Step& step, int operand, Value gradient) {
    if (!wants(step, operand)) return;
    const Type& x = forward_[step.node.operands[operand]].type;
    const Labels from = default_labels(b_.type(gradient).shape.size());
    accumulate(step, operand,
               b_.sum(gradient, from, x.shape.empty() ? "" : from, domain(step) - x.rows));
  }

  // The rows that the node's computation runs over, summed ones included.
  Rows domain(const Step& step) const {
    Rows rows = step.node.type.rows;
    for (const Value operand : step.node.operands) rows |= forward_[operand].type.rows;
    return rows;
  }

  bool is_guarded(const Step& step) const { return guarded_[step.y]; }

  void back(const op::Map& op, const Step& step) {
    using enum Function;
    const bool scales =
        op.function != Add && op.function != Sub && op.function != Neg && op.function != Select;
    for (int i = 0; i < step.node.operands.size(); ++i) {
      if (!wants(step, i)) continue;
      Value gradient =
          elementwise(op.function).derivative(b_, {i, step.node.operands, step.y, step.g});
      // 0 times the infinite slope of an untaken side must stay 0.
      if (scales && is_guarded(step)) gradient = b_.select(step.g, gradient, b_.constant(0));
      send(step, i, gradient);
    }
  }

  void back(const op::Broadcast& op, const Step& step) {
    accumulate(step, 0, b_.sum(step.g, op.to, op.from, step.node.type.rows - input(step).rows));
  }
  void back(const op::Reshape&, const Step& step) {
    send(step, 0, b_.reshape(step.g, input(step).shape));
  }
  void back(const op::Slice& op, const Step& step) {
    pending_[step.node.operands[0]].pieces.push_back({op, step.g});
  }
  void back(const op::Concat& op, const Step& step) {
    std::int64_t offset = 0;
    for (int i = 0; i < step.node.operands.size(); ++i) {
      const std::int64_t size = input(step, i).shape[op.axis];
      send(step, i, b_.slice(step.g, op.axis, offset, size));
      offset += size;
    }
  }

  void back(const op::Reduce& op, const Step& step) {
    const auto spread = [&](Value value) {
      return b_.broadcast(value, op.to, op.from, input(step).shape);
    };
    if (op.kind == op::Reduce::Kind::Sum) return accumulate(step, 0, spread(step.g));
    // Ties share the gradient.
    const Value largest = b_.equal(step.node.operands[0], spread(step.y));
    const Value share = spread(b_.div(step.g, b_.sum(largest, op.from, op.to, op.over)));
    accumulate(step, 0, b_.select(largest, share, b_.constant(0)));
  }

  void back(const op::Dot& op, const Step& step) {
    for (const int i : {0, 1}) {
      if (!wants(step, i)) continue;
      const Labels& own = i == 0 ? op.left : op.right;
      const Labels& others = i == 0 ? op.right : op.left;
      const Labels kept = common(own, op.to + others);
      const Value gradient = b_.dot(step.g, op.to, finite(step, step.node.operands[1 - i]), others,
                                    kept, domain(step) - input(step, i).rows);
      accumulate(step, i, b_.broadcast(gradient, kept, own, input(step, i).shape));
    }
  }

  void back(const op::Softmax& op, const Step& step) {
    send(step, 0, b_.add_node(op::SoftmaxGrad{op.index}, {finite(step, step.y), step.g}));
  }

  void back(const op::Gather&, const Step& step) {
    const Type& table = input(step);
    const Value id = step.node.operands[1];
    if (const Rows over = step.node.type.rows - table.rows; !over.empty()) {
      return accumulate(step, 0, b_.scatter(step.g, id, table.shape[0], over));
    }
    // With one lookup for each table, the gradient is elementwise, and fuses with its neighbours.
    const Labels all = default_labels(table.shape.size());
    const Value hit = b_.equal(b_.iota(table.shape[0]), b_.convert(id, Element::F32));
    const Value where = b_.broadcast(hit, all.substr(0, 1), all, table.shape);
    accumulate(
        step, 0,
        b_.select(where, b_.broadcast(step.g, all.substr(1), all, table.shape), b_.constant(0)));
  }
  void back(const op::Scatter&, const Step& step) {
    send(step, 0, b_.gather(step.g, step.node.operands[1]));
  }

  void back(const op::Carry& op, const Step& step) {
    if (reverse_.contains(step.y)) {
      b_.close_carry(reverse_[step.y], step.g);
    } else if (wants(step, 1)) {
      send(step, 1, b_.shift(step.g, b_.constant(0), op.index, !op.reverse));
    }
    if (!wants(step, 0)) return;
    const Value first = b_.last(step.g, op.index, !op.reverse);
    const Labels all = default_labels(step.node.type.shape.size());
    accumulate(step, 0,
               b_.sum(first, all, input(step).shape.empty() ? "" : all,
                      b_.type(first).rows - input(step).rows));
  }
  void back(const op::Last& op, const Step& step) {
    const Value end = op.reverse ? b_.constant(0) : b_.sub(b_.length(op.index), b_.constant(1));
    accumulate(step, 0, b_.select(b_.equal(b_.position(op.index), end), step.g, b_.constant(0)));
  }
  void back(op::Rename op, const Step& step) {
    for (auto& [from, to] : op.pairs) std::swap(from, to);
    accumulate(step, 0, b_.add_node(op, {step.g}));
  }
  void back(const op::Share& op, const Step& step) {
    accumulate(step, 0, b_.add_node(op::Collect{op}, {step.g, step.node.operands[1]}));
  }
  void back(const op::Past& op, const Step& step) {
    accumulate(step, 0, b_.add_node(op::PastGrad{op.prefix}, {step.g}));
  }

  void back(const auto&, const Step& step) const {
    require(step.node.operands.empty(), "an operator has no derivative");
  }

  const Type& input(const Step& step, int i = 0) const {
    return forward_[step.node.operands[i]].type;
  }

  // Under a select, replaces a factor that is not finite with 0. It must belong to the untaken
  // side: on the taken side it would have spoilt the loss already.
  Value finite(const Step& step, Value factor) {
    if (!is_guarded(step) || forward_[factor].is<op::Parameter>()) return factor;
    const Value bounded = b_.map(
        Function::Less,
        {b_.map(Function::Abs, {factor}), b_.constant(std::numeric_limits<double>::infinity())});
    return b_.select(bounded, factor, b_.constant(0));
  }

  const Graph& forward_;
  const CompileOptions& options_;
  Graph result_;
  Builder b_;
  std::vector<bool> active_;
  std::vector<bool> guarded_;
  std::vector<Pending> pending_;
  std::map<Value, Value> reverse_;
};

}  // namespace

Graph differentiate(const Graph& graph, const CompileOptions& options) {
  // A detach only blocks gradients, so once they are built it is removed.
  return rewrite(options.gradients ? Differentiator(graph, options).run() : graph,
                 [](Builder&, const Node& node, Value) {
                   return node.applies(Function::Detach) ? std::optional(node.operands[0])
                                                         : std::nullopt;
                 });
}

}  // namespace heed::passes
