// Emits the reductions of a row program. Several threads, the "sharers", divide the terms of each
// element in a way that depends on the program alone, so the order of summation is fixed.
#include <algorithm>
#include <bit>
#include <limits>

#include "backend/contraction.h"
#include "backend/cuda/generators.h"
#include "backend/cuda/instructions.h"
#include "ir/error.h"

namespace heed::backend::cuda {
namespace {

using namespace ir;
using lanes::add;
using lanes::mul;
using lanes::sub;
using Combine = Lanes (*)(Lanes, Lanes);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::int64_t power_above(std::int64_t x) {
  return static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max<std::int64_t>(x, 1)));
}

// The rows and features that each element of a result is made from.
struct Terms {
  Rows rows;
  Shape shape;
  int axis = -1;         // Of `shape`, if vectors run along the terms;
  int result_axis = -1;  // or else of the result.
};

Terms terms_of(const Graph& graph, const Node& node) {
  const int last = static_cast<int>(node.type.shape.size()) - 1;
  if (node.is<op::Reduce, op::Dot>()) {
    const Contraction c(graph, node);
    return {c.over, c.summed_shape, c.lane_axis(c.summed), c.lane_axis(c.kept)};
  }
  const auto rules = Overloaded{
      [&](const op::Softmax& op) { return Terms{{op.index}, {}, -1, last}; },
      [&](const op::SoftmaxGrad& op) { return Terms{{op.index}, {}, -1, last}; },
      [&](const op::PastGrad& op) {
        return Terms{{*graph.indices[op.prefix].parent}, {}, -1, last};
      },
      [&](const op::Argmax&) { return Terms{{}, graph[node.operands[0]].type.shape, 0}; },
      [&](const op::Scatter& op) { return Terms{op.over, {}, -1, last > 0 ? last : -1}; },
      [](const auto&) -> Terms { throw InternalError("not a reduction"); }};
  return std::visit(rules, node.op);
}

Rows result_rows(const ThreadEmitter& e, const Node& node) {
  // A softmax loops over its own index.
  if (node.is<op::Softmax, op::SoftmaxGrad>()) return {};
  return node.type.rows - e.kernel().region.rows - e.kernel().bound;
}

class Reducer {
 public:
  Reducer(ThreadEmitter& emitter, Value value, const Point& point, const Group& group)
      : e_(emitter),
        code_(emitter.threads()),
        value_(value),
        node_(emitter.graph()[value]),
        point_(point),
        group_(group),
        terms_(terms_of(emitter.graph(), node_)) {
    arrange_threads();
  }

  void operator()(const op::Reduce&) { contract(); }
  void operator()(const op::Dot&) { contract(); }

  void operator()(const op::Softmax&) {
    for_results([&](const Item& result) {
      const auto score = [&](const Access& term) { return operand(0, along(result, term)); };
      // If every score is masked (-inf), this lower bound makes the weights 0 rather than NaN.
      const Lanes offset = reduce(result, -ir::kLargestFloat, lanes::max, score);
      const auto power = [&](const Access& term) { return lanes::exp(sub(score(term), offset)); };
      const Lanes scale =
          lanes::apply(Instruction::Div, code_.constant(1),
                       lanes::max(reduce(result, 0, add, power), code_.constant(1)));
      for_terms(result, [&](const Item& term) {
        e_.put(value_, along(result, term.access), mul(power(term.access), scale));
      });
    });
  }

  void operator()(const op::SoftmaxGrad&) {
    for_results([&](const Item& result) {
      const Lanes mean = reduce(result, 0, add, [&](const Access& term) {
        return mul(operand(0, along(result, term)), operand(1, along(result, term)));
      });
      for_terms(result, [&](const Item& term) {
        const Access at = along(result, term.access);
        e_.put(value_, at, mul(operand(0, at), sub(operand(1, at), mean)));
      });
    });
  }

  void operator()(const op::PastGrad& op) {
    const IndexId step = *e_.graph().indices[op.prefix].parent;
    for_results([&](const Item& result) {
      const Int here = result.access.point.at(step);
      finish(result, reduce(result, 0, add, [&](const Access& term) {
               return if_else_zero(here < term.point.at(step) + 1,
                                   along(result, term).at(op.prefix, here));
             }));
    });
  }

  void operator()(const op::Scatter&) {
    for_results([&](const Item& result) {
      finish(result, reduce(result, 0, add, [&](const Access& term) {
               Access entry = along(result, term);
               const Int row = entry.features[0].value();
               entry.features.erase(entry.features.begin());
               if (entry.axis >= 0) --entry.axis;
               return if_else_zero(
                   equal(e_.checked_id(value_, term.point, node_.type.shape[0]), row), entry);
             }));
    });
  }

  void operator()(const op::Argmax&) {
    const auto size = static_cast<double>(terms_.shape[0]);
    for_results([&](const Item& result) {
      Item wanted = result;
      masked(code_, result.real,
             [&] { wanted.real = result.real & code_.is_nonzero(operand(1, result.access)); });
      const Lanes top =
          reduce(wanted, -kInfinity, lanes::max, [&](const Access& at) { return operand(0, at); });
      // Finds the first maximum as the one furthest from the end. If nothing equals `top`, as with
      // NaN, the result is 0.
      const Lanes from_end = reduce(wanted, 0, lanes::max, [&](const Access& at) {
        const Int remaining =
            code_.ramp(code_.integer(terms_.shape[0]) - at.features[0].value(), -1, at.count);
        return mul(lanes::apply(Instruction::Equal, operand(0, at), top),
                   code_.convert(code_.as_id(remaining), Element::F32));
      });
      finish(result, code_.convert(code_.select(code_.is_nonzero(from_end),
                                                sub(code_.constant(size), from_end), from_end),
                                   Element::I32));
    });
  }

  void operator()(const auto&) { throw InternalError("not a reduction"); }

 private:
  void arrange_threads() {
    const std::int64_t most = typical_terms(e_, value_) / group_.size;
    pieces_ = cut_into_vectors(terms_.shape, terms_.axis, most);
    if (terms_.result_axis >= 0)
      result_width_ = vector_width(node_.type.shape[terms_.result_axis], most);
    const std::int64_t results =
        typical_points(result_rows(e_, node_)) * element_count(node_.type.shape) / result_width_;
    const std::int64_t terms =
        typical_points(terms_.rows) * element_count(terms_.shape) / pieces_[0].width;
    // Neighbouring threads should read neighbouring memory, at least 64 bytes of it.
    constexpr std::int64_t kNeighbours = 4;
    neighbours_share_ = terms_.result_axis < 0;
    std::int64_t sharers = group_.shares_features ? terms / 8 : group_.size / power_above(results);
    if (terms_.axis >= 0) sharers = std::max({sharers, kNeighbours, std::min(terms / 8, 32L)});
    if (!neighbours_share_)
      sharers = std::min(sharers, group_.size / std::min(power_above(results), kNeighbours));
    // A softmax reduces twice, for the maximum and the sum. Within one warp that needs no barrier.
    if (node_.is<op::Softmax, op::SoftmaxGrad>()) {
      neighbours_share_ = true;
      sharers = std::min<std::int64_t>(sharers, kWarp);
    }
    sharers_ = std::min<std::int64_t>(power_above(std::min(sharers, terms)), group_.size);
    // Unrolls up to twelve vector loads, which leaves a thread enough registers to compute with.
    const auto vectors =
        std::ranges::count_if(loaded_values(e_.graph(), node_.operands),
                              [&](Value x) { return !e_.graph()[x].type.shape.empty(); });
    const int most_terms = vectors <= 3 ? 4 : vectors <= 6 ? 2 : 1;
    unroll_ = static_cast<int>(std::min<std::int64_t>(ir::ceil_div(terms, sharers_), most_terms));
    slots_ = group_.size / sharers_;
    share_ = neighbours_share_ ? group_.thread % sharers_ : group_.thread / slots_;
    slot_ = neighbours_share_ ? group_.thread / sharers_ : group_.thread % slots_;
  }

  // The distance in thread numbers between consecutive sharers of one result.
  std::int64_t sharer_stride() const { return neighbours_share_ ? 1 : slots_; }
  bool spans_warps() const { return sharers_ > 1 && sharer_stride() * sharers_ > kWarp; }

  Lanes operand(int position, const Access& access) {
    return e_.get_real(node_.operands[position], access);
  }

  Lanes if_else_zero(Int condition, const Access& access) {
    Lanes term;
    masked(code_, condition, [&] { term = operand(0, access); });
    return code_.select(condition, term, code_.constant(0));
  }

  // The result's features, at the term's point.
  static Access along(const Item& result, const Access& term) {
    Access access = result.access;
    access.point = term.point;
    return access;
  }

  // Every thread must reach the shuffles and barriers that combine sums, so `body` runs, masked,
  // even for those with no result.
  void for_results(const std::function<void(const Item&)>& body) {
    const Domain results(e_, point_, result_rows(e_, node_), node_.type.shape, terms_.result_axis,
                         result_width_);
    const std::optional<std::int64_t> known = constant_of(results.size());
    const auto visit = [&](Int first) {
      body(results.item(first + slot_, known && *known % slots_ == 0));
    };
    if (group_.shares_features) {
      code_.launch().columns = ir::ceil_div(known.value(), slots_);
      return visit(code_.block() * slots_);
    }
    // A warp's threads have neighbouring slots, and it may leave when they are all past the end.
    const Int lowest =
        spans_warps() ? slot_.like(0) : slot_ & -std::max<std::int64_t>(kWarp / sharers_, 1);
    const Int end = results.size() - (sharers_ == 1 ? slot_ : lowest);
    if (known && *known <= slots_)
      return code_.when(code_.integer(0) < end, [&] { visit(code_.integer(0)); });
    code_.loop(code_.integer(0), end, slots_, visit);
  }

  void for_terms(const Item& result, const std::function<void(const Item&)>& body,
                 const Piece& piece = {}) {
    code_.when(result.real, [&] {
      Domain(e_, result.access.point, terms_.rows, piece.shape, terms_.axis, piece.width)
          .share(share_, sharers_, piece.offset > 0 ? 1 : unroll_, body);
    });
  }

  // Every sharer gets the answer.
  Lanes reduce(const Item& result, double identity, Combine combine,
               const std::function<Lanes(const Access&)>& term) {
    return accumulate(result, identity, combine,
                      [&](const Access& at, Lanes so_far) { return combine(so_far, term(at)); });
  }

  Lanes accumulate(const Item& result, double identity, Combine combine,
                   const std::function<Lanes(const Access&, Lanes)>& step) {
    Lanes sum;
    for (const Piece& piece : pieces_) {
      const Variable total = code_.variable(
          piece.offset > 0 ? sum
                           : code_.spread(code_.constant(identity), piece.width * result_width_));
      const auto add_term = [&](const Item& term) {
        const Lanes so_far = total.get();
        total.set(code_.select(term.real, step(piece.place(term.access), so_far), so_far));
      };
      for_terms(result, add_term, piece);
      sum = piece.width > 1 ? code_.fold({total.get()}, combine) : total.get();
    }
    const std::int64_t end = sharer_stride() * sharers_;
    std::int64_t bit = sharer_stride();
    for (; bit < std::min<std::int64_t>(end, kWarp); bit *= 2)
      sum = combine(sum, exchange_in_warp(code_, sum, static_cast<int>(bit)));
    if (!spans_warps()) return sum;

    const std::int64_t bytes = std::int64_t{4} * result_width_;
    code_.store(group_.exchange + group_.thread * bytes, sum, kUntagged);
    group_barrier(code_, group_.size);
    const Int lowest = group_.exchange + (group_.thread & ~(end - bit)) * bytes;
    for (std::int64_t offset = 0; offset < end; offset += bit) {
      const Lanes part =
          code_.load(lowest + offset * bytes, Element::F32, result_width_, kUntagged);
      sum = offset == 0 ? part : combine(sum, part);
    }
    group_barrier(code_, group_.size);
    return sum;
  }

  void finish(const Item& result, Lanes sum) {
    masked(code_, result.real & equal(share_, 0), [&] { e_.put(value_, result.access, sum); });
  }

  void contract() {
    const Contraction c(e_.graph(), node_);
    const Combine combine = c.sums ? add : lanes::larger;
    for_results([&](const Item& result) {
      const auto step = [&](const Access& term, Lanes so_far) {
        return c.add_term(e_, node_, result.access, term, so_far);
      };
      finish(result, accumulate(result, c.sums ? 0 : -kInfinity, combine, step));
    });
  }

  ThreadEmitter& e_;
  ThreadCode& code_;
  Value value_;
  const Node& node_;
  const Point& point_;
  const Group& group_;
  Terms terms_;
  std::vector<Piece> pieces_;  // Of the terms' shape.
  int result_width_ = 1;
  // The group has `slots_` results in hand at a time, and `sharers_` threads for each.
  std::int64_t sharers_ = 1;
  std::int64_t slots_ = 1;
  bool neighbours_share_ = false;
  int unroll_ = 1;
  Int share_;
  Int slot_;
};

}  // namespace

std::int64_t typical_terms(const ThreadEmitter& emitter, Value value) {
  const Node& node = emitter.graph()[value];
  const Terms terms = terms_of(emitter.graph(), node);
  return typical_points(result_rows(emitter, node) | terms.rows) * element_count(node.type.shape) *
         element_count(terms.shape);
}

void emit_reduction(ThreadEmitter& emitter, Value value, const Point& point, const Group& group) {
  std::visit(Reducer(emitter, value, point, group), emitter.graph()[value].op);
}

}  // namespace heed::backend::cuda
