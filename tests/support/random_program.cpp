#include "tests/support/random_program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <random>

#include "ir/builder.h"

namespace heed::test {
namespace {

using namespace ir;
using enum Function;

class Generator {
 public:
  explicit Generator(std::uint32_t seed) : random_(seed), b_(graph_) {
    graph_.lengths = {"S", "T"};
    s_ = graph_.add_index("s", 0);
    t_ = graph_.add_index("t", 1);
    s2_ = graph_.add_index("s", 0);
    u_ = graph_.add_index("u", 1, t_);
  }

  Graph run() {
    ids_ = b_.input("ids", {Element::I32, {s_}, {}});
    keep(b_.gather(parameter({kSmallestTable + below(40), size()}), ids_));
    keep(linear(b_.gather(parameter({kSmallestTable, 35}), ids_), size()));
    keep(b_.input("frames", {Element::F32, {t_}, {size()}}));
    keep(b_.input("side", {Element::F32, {}, {size()}}));
    grow(4 + below(10));

    Value loss = b_.constant(1);
    for (int term = 0; term < 3; ++term) {
      const Value x = pool_[pool_.size() - 1 - term].value;
      const Type type = b_.type(x);
      const Value weighted = b_.mul(x, b_.map(Cos, {b_.iota(type.shape[0])}));
      loss = b_.add(loss, b_.sum(b_.map(Sin, {weighted}), "i", "", type.rows));
    }
    graph_.outputs = {{ir::Port::output("loss"), loss, true},
                      {ir::Port::output("probe"), pick().value}};
    return graph_;
  }

 private:
  // Every entry is a vector of moderate numbers.
  struct Entry {
    Value value;
    Rows open;  // The loops being built whose carries it depends on.
  };

  int below(int bound) { return static_cast<int>(random_() % bound); }
  std::int64_t size() { return std::array{1, 2, 3, 6, 8, 12, 16, 17, 24, 35, 70}[below(11)]; }
  std::int64_t size(Value x) const { return b_.type(x).shape[0]; }
  Rows rows(Value x) const { return b_.type(x).rows; }

  Value parameter(const Shape& shape) {
    return b_.parameter("p" + std::to_string(parameters_++), shape);
  }

  // Recent entries are the likeliest, so that programs are deep.
  Entry pick() {
    const int count = static_cast<int>(pool_.size());
    const Entry entry = pool_[count - 1 - below(below(2) == 0 ? std::min(count, 3) : count)];
    open_ |= entry.open;
    return entry;
  }
  void keep(Value value) { pool_.push_back({value, open_}); }

  Value linear(Value x, std::int64_t out) {
    const Value product = below(3) == 0 ? b_.dot(x, "k", parameter({size(x), out}), "kn", "n")
                                        : b_.dot(parameter({out, size(x)}), "nk", x, "k", "n");
    const Value scaled = b_.mul(product, b_.constant(1 / std::sqrt(size(x))));
    return below(2) == 0 ? scaled : b_.add(scaled, parameter({out}));
  }
  Value sized(Value x, std::int64_t wanted) { return size(x) == wanted ? x : linear(x, wanted); }
  Value other(std::int64_t wanted) { return sized(pick().value, wanted); }

  // An index that x has, which no loop is still running over, and which is no prefix's parent.
  std::optional<IndexId> whole_index(Value x) {
    std::vector<IndexId> choices = (rows(x) - open_ - (rows(x).has(u_) ? Rows{t_} : Rows{})).list();
    if (choices.empty()) return {};
    return choices[below(static_cast<int>(choices.size()))];
  }

  Value unary(Value x) {
    const Value positive = b_.add(b_.mul(x, x), b_.constant(0.5));
    switch (below(5)) {
      case 0:
        return b_.map(std::array{Log, Sqrt}[below(2)], {positive});
      case 1:
        return b_.map(Pow, {positive, b_.constant(std::array{-0.5, -1.0, 0.3}[below(3)])});
      case 2:
        return b_.map(Exp, {b_.map(Neg, {positive})});
      default:
        return b_.map(std::array{Tanh, Sigmoid, Sin, Cos, Erf, Neg}[below(6)], {x});
    }
  }

  Value binary(Value x) {
    const Value y = other(size(x));
    // Random offsets keep kinks and jumps away from values that are equal by construction.
    const Value apart = b_.add(y, parameter({size(x)}));
    switch (below(5)) {
      case 0:
        return b_.div(x, b_.add(b_.mul(y, y), b_.constant(1)));
      case 1:
        return b_.map(std::array{Min, Max}[below(2)], {x, apart});
      case 2:
        return b_.select(
            b_.map(Less, {b_.constant(0), apart}),
            b_.map(Sqrt, {b_.add(apart, b_.select(b_.map(Less, {b_.constant(0), apart}),
                                                  b_.constant(1), b_.constant(0)))}),
            x);
      case 3:
        return b_.mul(x, b_.map(Tanh, {y}));
      default:
        return b_.map(std::array{Add, Sub}[below(2)], {b_.add(x, y), other(size(x))});
    }
  }

  Value matrix(Value x) {
    const std::int64_t heads = std::array{1, 2, 3, 4, 8}[below(5)];
    const std::int64_t width = std::array{2, 5, 16, 32, 70}[below(5)];
    const Value m = b_.reshape(sized(x, heads * width), {heads, width});
    switch (below(7)) {
      case 0:
        return b_.reshape(b_.broadcast(m, "ij", "ji", {width, heads}), {heads * width});
      case 1:
        return b_.reduce(op::Reduce::Kind::Max, m, "ij", below(2) == 0 ? "i" : "j", {});
      case 2:
        return b_.reshape(b_.feature_softmax(m, below(2)), {heads * width});
      case 3:
        return b_.map(Tanh, {b_.dot(m, "ij", parameter({heads, 7, width}), "ikj", "k")});
      case 4:
        return b_.dot(m, "ij", other(heads), "i", "j");
      case 5:
        return b_.sum(b_.concat({m, b_.map(Tanh, {b_.slice(m, 1, 1, width - 1)})}, 1), "ij", "j");
      default:
        return b_.logsumexp(m, "ij", "i");
    }
  }

  Value attend(Value memory, IndexId index) {
    const Value query = other(size(memory));
    if (open_.has(index) || (index == t_ && rows(query).has(u_))) return query;
    const Value score =
        below(2) == 0
            ? b_.dot(b_.map(Tanh, {query}), "i", b_.map(Tanh, {memory}), "i", "")
            : b_.dot(parameter({size(memory)}), "i",
                     b_.map(Tanh, {b_.add(query, linear(memory, size(memory)))}), "i", "");
    return b_.dot(b_.softmax(score, index), "", memory, "i", "i", {index});
  }

  Value along(Value x, IndexId index) {
    const bool reverse = below(2) == 0;
    switch (below(index == u_ ? 4 : 7)) {
      case 0:
        return b_.div(b_.sum(x, {index}), b_.length(index));
      case 1:
        return b_.reduce(op::Reduce::Kind::Max, x, "i", "i", {index});
      case 2:
        return attend(x, index);
      case 3:
        return b_.last(b_.mul(x, b_.map(Cos, {b_.position(index)})), index, reverse);
      case 4:
        return b_.shift(x, below(2) == 0 ? b_.constant(0) : parameter({size(x)}), index, reverse);
      case 5:
        return index == t_ || open_.has(s_) || open_.has(s2_)
                   ? x
                   : b_.rename(x, {{s_, s2_}, {s2_, below(2) == 0 ? s_ : s2_}});
      default:
        return index != s_
                   ? x
                   : b_.scatter(b_.sum(b_.map(Tanh, {x}), "i", ""), ids_, kSmallestTable + 2, {s_});
    }
  }

  void recurrence() {
    const IndexId index = std::array{s_, t_, s2_}[below(3)];
    if (loops_.has(index) || loops_.size() == 2) return;
    const bool reverse = below(3) == 0;
    const std::vector<Entry> outside = pool_;
    const Rows outer_loops = loops_;
    const Rows outer_reversed = reversed_;
    loops_ |= {index};
    if (reverse) reversed_ |= {index};

    std::vector<Value> carries;
    for (int count = 1 + below(2); count > 0; --count) {
      Value initial = below(3) == 0 ? b_.filled(0, {.shape = {size()}}) : pick().value;
      initial = b_.sum(initial, rows(initial) & Rows{index, u_});
      carries.push_back(b_.open_carry(initial, index, reverse, loops_));
    }
    open_ = loops_;
    for (const Value carry : carries) keep(carry);
    grow(1 + below(4));
    Value next = 0;
    for (const Value carry : carries) {
      next = b_.add(other(size(carry)), linear(carry, size(carry)));
      next = b_.map(Tanh, {b_.sum(next, rows(next) - rows(carry))});
      b_.close_carry(carry, next);
    }
    const Value inner = pick().value;
    loops_ = outer_loops;
    reversed_ = outer_reversed;
    open_ = loops_;
    pool_ = outside;
    keep(inner);
    keep(next);
    keep(b_.last(next, index, reverse));
  }

  Value transform(Value x) {
    switch (below(12)) {
      case 0:
        return unary(x);
      case 1:
        return binary(x);
      case 2:
        return linear(x, size());
      case 3:
        return linear(b_.concat({x, pick().value}, 0), size());
      case 4: {
        const int offset = below(static_cast<int>(size(x)));
        return b_.slice(x, 0, offset, 1 + below(static_cast<int>(size(x)) - offset));
      }
      case 5:
        return matrix(x);
      case 6:
        return b_.dropout(x, 0.25, loops_);
      case 7: {
        const Value logits = b_.add(x, parameter({size(x)}));
        const Value id =
            b_.argmax(logits, b_.map(Less, {b_.random(loops_, {}, true), b_.constant(0.7)}));
        return b_.mul(b_.gather(parameter({size(x), size()}), id),
                      b_.cross_entropy(logits, id, 0.1));
      }
      case 8:
        if (!rows(x).has(t_) || rows(x).has(u_) || reversed_.has(t_)) return x;
        return attend(b_.rename(x, {{t_, u_}}), u_);
      default: {
        const auto index = whole_index(x);
        return index ? along(x, *index) : x;
      }
    }
  }

  void grow(int steps) {
    for (; steps > 0; --steps) {
      open_ = {};
      if (below(6) == 0) {
        recurrence();
      } else {
        keep(transform(pick().value));
      }
    }
  }

  std::mt19937 random_;
  Graph graph_;
  Builder b_;
  IndexId s_ = 0, t_ = 0, s2_ = 0, u_ = 0;
  Value ids_ = 0;
  int parameters_ = 0;
  std::vector<Entry> pool_;
  Rows loops_;
  Rows reversed_;
  Rows open_;  // For the entry being built.
};

}  // namespace

Graph random_program(std::uint32_t seed) { return Generator(seed).run(); }

runtime::Inputs random_inputs(const Graph& graph, const runtime::BatchShape& batch,
                              std::uint32_t seed) {
  std::mt19937 random(seed);
  runtime::Inputs inputs{batch, {}, seed};
  for (const Node& node : graph.nodes) {
    if (!node.is<op::Input, op::Parameter>()) continue;
    Type type = node.type;
    if (node.is<op::Input>() && !graph.batched) type.rows |= {kBatch};
    const runtime::Tensor array =
        runtime::zeros(runtime::DType::F64, runtime::padded_shape(graph, batch, type));
    if (type.element == Element::F32) std::ranges::fill(array.doubles(), NAN);
    runtime::for_each_point(
        graph, batch, type.rows, runtime::Point(graph.indices.size()),
        [&](const runtime::Point& point) {
          std::generate_n(array.doubles().begin() + runtime::array_offset(array.shape, type, point),
                          element_count(type.shape), [&]() -> double {
                            return type.element == Element::I32
                                       ? static_cast<float>(random() % kSmallestTable)
                                       : std::uniform_real_distribution<float>(-1, 1)(random);
                          });
        });
    inputs.tensors[node.is<op::Input>() ? node.as<op::Input>()->name
                                        : node.as<op::Parameter>()->name] = array;
  }
  return inputs;
}

runtime::Inputs random_inputs(const Graph& graph, std::uint32_t seed) {
  std::mt19937 random(seed);
  runtime::BatchShape batch{1 + static_cast<std::int64_t>(random() % 4)};
  for (std::size_t length = 0; length < graph.lengths.size(); ++length) {
    std::ranges::generate(batch.lengths.emplace_back(batch.size), [&] { return 1 + random() % 4; });
  }
  return random_inputs(graph, batch, seed);
}

}  // namespace heed::test
