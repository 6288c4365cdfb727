// Emits the reductions of a row program: sums, contractions, softmax, argmax and scatter. Each
// element of a result is computed by one task, in an order that does not depend on the number of
// threads.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "backend/contraction.h"
#include "backend/generators.h"
#include "ir/error.h"

namespace heed::backend {
namespace {

using namespace ir;
using lanes::add;
using lanes::mul;
using lanes::sub;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int inlined_operations(const Graph& graph, const Node& node) {
  int count = node.is<op::Map>() ? 1 : 0;
  for (const Value operand : node.operands) {
    if (!graph[operand].stored) count += inlined_operations(graph, graph[operand]);
  }
  return count;
}

class Reducer {
 public:
  Reducer(Emitter& emitter, Value value, const Point& point, const std::optional<Range>& range)
      : e_(emitter),
        code_(emitter.code()),
        value_(value),
        node_(emitter.graph()[value]),
        point_(point),
        range_(range) {}

  // Wide enough for several additions to be in flight, unless the terms are long computations.
  static int width(const Emitter& emitter, const Node& node) {
    return emitter.code().target().lanes * (inlined_operations(emitter.graph(), node) <= 1 ? 4 : 2);
  }

  void operator()(const op::Reduce&) { contract(); }
  void operator()(const op::Dot&) { contract(); }

  void operator()(const op::Softmax& op) {
    for_own_features([&](const Access& access) {
      const Variable largest = variable(-kInfinity, access.count);
      along(op.index, access,
            [&](const Access& at) { largest.set(lanes::max(largest.get(), operand(0, at))); });
      // If every score is masked (-inf), this lower bound makes the weights 0 rather than NaN.
      const Lanes offset = lanes::max(largest.get(), code_.constant(-ir::kLargestFloat));
      const Variable total = variable(0, access.count);
      along(op.index, access, [&](const Access& at) {
        const Lanes power = lanes::exp(sub(operand(0, at), offset));
        total.set(add(total.get(), power));
        e_.put(value_, at, power);
      });
      const Lanes scale = lanes::apply(Instruction::Div, code_.constant(1),
                                       lanes::max(total.get(), code_.constant(1)));
      along(op.index, access,
            [&](const Access& at) { e_.put(value_, at, mul(e_.load(value_, at), scale)); });
    });
  }

  void operator()(const op::SoftmaxGrad& op) {
    for_own_features([&](const Access& access) {
      const Variable mean = variable(0, access.count);
      along(op.index, access, [&](const Access& at) {
        mean.set(lanes::apply(Instruction::MulAdd, operand(0, at), operand(1, at), mean.get()));
      });
      along(op.index, access, [&](const Access& at) {
        e_.put(value_, at, mul(operand(0, at), sub(operand(1, at), mean.get())));
      });
    });
  }

  void operator()(const op::PastGrad& op) {
    const IndexId step = *e_.graph().indices[op.prefix].parent;
    for_own_features([&](const Access& access) {
      const Variable total = variable(0, access.count);
      code_.repeat(point_.at(step), e_.length(step, point_), 1, [&](Int later) {
        total.set(
            add(total.get(), operand(0, access.at(op.prefix, point_.at(step)).at(step, later))));
      });
      e_.put(value_, access, total.get());
    });
  }

  void operator()(const op::Collect& op) {
    const Int group = e_.point_number(op.token, point_);
    const auto start = [&](Int of) {
      return e_.group_list(op.token, offsetof(Groups, starts), of);
    };
    for_own_features([&](const Access& access) {
      const Variable total = variable(0, access.count);
      code_.repeat(start(group), start(group + 1), 1, [&](Int member) {
        const Int point = e_.group_list(op.token, offsetof(Groups, members), member);
        total.set(add(total.get(), operand(0, e_.at_number(access, op.position, point))));
      });
      e_.put(value_, access, total.get());
    });
  }

  void operator()(const op::Argmax&) {
    const std::int64_t size = e_.graph()[node_.operands[0]].type.shape[0];
    const Variable best = variable(0, 1);
    code_.when(code_.is_nonzero(operand(1, {point_})), [&] {
      const auto largest = [&](const std::function<Lanes(const Access&)>& term) {
        return fold(accumulate({size}, 0, {}, 1, 1, -kInfinity,
                               [&](const Access& at, int, Lanes so_far) {
                                 return lanes::max(so_far, term(at));
                               }),
                    lanes::max);
      };
      const Lanes top = largest([&](const Access& at) { return operand(0, at); });
      // Finds the first maximum as the one furthest from the end. If nothing equals `top`, as with
      // NaN, the result is 0.
      const Lanes from_end = largest([&](const Access& at) {
        const Int remaining =
            code_.ramp(code_.integer(size) - at.features[0].value(), -1, at.count);
        return lanes::apply(Instruction::Select,
                            lanes::apply(Instruction::Equal, operand(0, at), top),
                            code_.convert(code_.as_id(remaining), Element::F32), code_.constant(0));
      });
      best.set(code_.select(code_.is_nonzero(from_end),
                            sub(code_.constant(static_cast<double>(size)), from_end),
                            code_.constant(0)));
    });
    e_.put(value_, {point_}, code_.convert(best.get(), Element::I32));
  }

  // Each task looks at every id, and adds the rows that fall in its own part of the table.
  void operator()(const op::Scatter& op) {
    const Shape& shape = node_.type.shape;
    const Shape entry(shape.begin() + 1, shape.end());
    for_own_features([&](const Access& access) { e_.put(value_, access, code_.constant(0)); });
    const auto [begin, end] = range_.value_or(Range{code_.integer(0), code_.integer(shape[0])});
    e_.for_rows(op.over, point_, [&, begin = begin, end = end](const Point& row) {
      const Int id = e_.checked_id(value_, row, shape[0]);
      code_.when(within(id - begin, end - begin), [&] {
        e_.for_features(row, entry, static_cast<int>(entry.size()) - 1, code_.target().lanes,
                        std::nullopt, [&](const Access& access) {
                          Access target = access;
                          target.features.insert(target.features.begin(), {id});
                          if (target.axis >= 0) ++target.axis;
                          e_.put(value_, target, add(e_.load(value_, target), operand(0, access)));
                        });
      });
    });
  }

  void operator()(const auto&) { throw InternalError("not a reduction"); }

 private:
  Lanes operand(int position, const Access& access) {
    return e_.get_real(node_.operands[position], access);
  }
  Variable variable(double initial, int count) {
    return code_.variable(code_.spread(code_.constant(initial), count));
  }

  void for_own_features(const std::function<void(const Access&)>& body) {
    const Shape& shape = node_.type.shape;
    e_.for_features(point_, shape, static_cast<int>(shape.size()) - 1, width(e_, node_), range_,
                    body);
  }

  void along(IndexId index, const Access& access, const std::function<void(const Access&)>& body) {
    e_.for_rows({index}, point_,
                [&](const Point& point) { body(access.at(index, point.at(index))); });
  }

  // Runs `step` over the rows `over` and all of `shape`, for `group` results at once. With vectors
  // along `axis` of `shape`, each result is left as one or two vectors to be folded; with no such
  // axis it is one vector of `count` lanes.
  using Step = std::function<Lanes(const Access&, int member, Lanes so_far)>;
  std::vector<std::vector<Lanes>> accumulate(const Shape& shape, int axis, Rows over, int count,
                                             int group, double identity, const Step& step) {
    const int full = width(e_, node_);
    std::map<int, std::vector<Variable>> totals;  // By number of lanes.
    for (const auto lanes : axis < 0 ? std::array{count, 0}
                                     : std::array{shape[axis] < full ? 0 : full,
                                                  static_cast<int>(shape[axis] % full)}) {
      for (int member = 0; member < group && lanes > 0; ++member)
        totals[lanes].push_back(variable(identity, lanes));
    }
    e_.for_rows(over, point_, [&](const Point& row) {
      e_.for_features(row, shape, axis, full, std::nullopt, [&](const Access& access) {
        const std::vector<Variable>& own = totals[axis < 0 ? count : access.count];
        for (int member = 0; member < group; ++member)
          own[member].set(step(access, member, own[member].get()));
      });
    });
    std::vector<std::vector<Lanes>> results;
    for (const auto& [lanes, variables] : totals) {
      std::ranges::transform(variables, std::back_inserter(results.emplace_back()), &Variable::get);
    }
    return results;
  }

  // One lane for each member of the group.
  Lanes fold(const std::vector<std::vector<Lanes>>& partials, Lanes (*combine)(Lanes, Lanes)) {
    const Lanes first = code_.fold(partials[0], combine);
    return partials.size() == 1 ? first : combine(first, code_.fold(partials[1], combine));
  }

  // How many neighbouring results along `axis`, such as attention's heads, to compute in one pass
  // over the rows. Their sums must fit in the registers together.
  int group_size(const Contraction& c, int axis) const {
    if (axis < 0 || range_ || c.lane == 0 || inlined_operations(e_.graph(), node_) > 1) return 1;
    const Target& target = code_.target();
    const std::int64_t lanes = std::min<std::int64_t>(c.lane_size, width(e_, node_));
    const std::int64_t room = target.registers / 2 / ir::ceil_div(lanes, target.lanes);
    return static_cast<int>(std::gcd(
        node_.type.shape[axis], std::bit_floor<std::uint64_t>(std::min<std::int64_t>(room, 8))));
  }

  // When the summed index is taken a window at a time, the result already holds the sum over the
  // earlier windows.
  void finish(const Contraction& c, const Access& access, Lanes sum) {
    if (const auto& window = e_.window(); window && c.over.has(window->index)) {
      sum = code_.select(equal(window->range.begin, 0), sum, add(e_.load(value_, access), sum));
    }
    e_.put(value_, access, sum);
  }

  void contract() {
    const Contraction c(e_.graph(), node_);
    const int lane_axis = c.lane_axis(c.kept);
    const bool folds = c.lane_axis(c.summed) >= 0;
    const auto combine = c.sums ? add : lanes::larger;
    const int axis = static_cast<int>(c.kept.find_last_not_of(c.lane));
    const int group = group_size(c, axis);
    Shape groups = node_.type.shape;
    if (group > 1) groups[axis] /= group;

    e_.for_features(point_, groups, lane_axis, width(e_, node_), range_, [&](Access result) {
      if (group > 1) result.features[axis] = {result.features[axis].value() * group};
      const auto of_member = [&](int member) {
        Access own = result;
        if (member > 0) own.features[axis].offset += member;
        return own;
      };
      const auto step = [&](const Access& inner, int member, Lanes so_far) {
        return c.add_term(e_, node_, of_member(member), inner, so_far);
      };
      const auto totals = accumulate(c.summed_shape, c.lane_axis(c.summed), c.over, result.count,
                                     group, c.sums ? 0 : -kInfinity, step);
      if (folds)
        return finish(c, {result.point, result.features, group > 1 ? axis : -1, group},
                      fold(totals, combine));
      for (int member = 0; member < group; ++member)
        finish(c, of_member(member), totals[0][member]);
    });
  }

  Emitter& e_;
  Code& code_;
  Value value_;
  const Node& node_;
  const Point& point_;
  const std::optional<Range>& range_;
};

}  // namespace

int reduction_width(const Emitter& emitter, Value value) {
  return Reducer::width(emitter, emitter.graph()[value]);
}

void emit_reduction(Emitter& emitter, Value value, const Point& point,
                    const std::optional<Range>& range) {
  std::visit(Reducer(emitter, value, point, range), emitter.graph()[value].op);
}

}  // namespace heed::backend
