#include "runtime/interpreter.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <unordered_map>

#include "ir/elementwise.h"
#include "ir/error.h"
#include "ir/random.h"

namespace heed::runtime {
namespace {

using namespace ir;
using Features = std::vector<double>;

Point moved(Point point, IndexId index, std::int64_t coordinate) {
  point[index] = coordinate;
  return point;
}

// Walks every assignment of the labels, giving `visit` the offset into each of the arrays.
template <std::size_t N, class Visit>
void for_each_label(const std::array<std::pair<Labels, Shape>, N>& arrays, const Visit& visit) {
  struct Loop {
    std::int64_t size = 0;
    std::array<std::int64_t, N> strides{};
  };
  std::map<char, Loop> by_label;
  for (std::size_t i = 0; i < N; ++i) {
    const auto& [labels, shape] = arrays[i];
    std::int64_t stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      by_label[labels[axis]].size = shape[axis];
      by_label[labels[axis]].strides[i] = stride;
    }
  }
  const auto walk = [&](const auto& self, auto loop, std::array<std::int64_t, N> at) -> void {
    if (loop == by_label.end()) return visit(at);
    for (std::int64_t step = 0; step < loop->second.size; ++step) {
      self(self, std::next(loop), at);
      for (std::size_t i = 0; i < N; ++i) at[i] += loop->second.strides[i];
    }
  };
  walk(walk, by_label.begin(), {});
}

class Interpreter {
 public:
  Interpreter(const Graph& graph, const Inputs& inputs)
      : graph_(graph), inputs_(inputs), memo_(graph.size()) {
    for (const Index& index : graph.indices) {
      extents_.push_back(index.length < 0 ? inputs.batch.size : inputs.batch.longest(index.length));
    }
    for (const Node& node : graph.nodes) rows_.push_back(node.type.rows.list());
  }

  Tensor output(Value value) {
    const Type& type = graph_[value].type;
    Tensor array = zeros(DType::F64, padded_shape(graph_, inputs_.batch, type));
    for_each(type.rows, Point(extents_.size()), [&](const Point& point) {
      std::ranges::copy(at(value, point),
                        array.doubles().begin() + array_offset(array.shape, type, point));
    });
    return array;
  }

 private:
  // What one node needs to compute its features at one point.
  struct Site {
    Value value;
    const Node& node;
    const Point& point;
    Features& result;
  };
  // Thrown where the recursion would grow too deep, to have this computed first.
  struct Demand {
    Value value;
    Point point;
    bool operator==(const Demand&) const = default;
  };
  static constexpr int kMaxDepth = 400;

  std::int64_t extent(IndexId index, const Point& point) const {
    return runtime::extent(graph_, inputs_.batch, index, point);
  }
  void for_each(Rows rows, const Point& point,
                const std::function<void(const Point&)>& visit) const {
    for_each_point(graph_, inputs_.batch, rows, point, visit);
  }

  const Features& at(Value value, const Point& point) {
    for (std::vector<Demand> demands{{value, point}};;) {
      try {
        const Features& features = recall(demands.back().value, demands.back().point);
        demands.pop_back();
        if (demands.empty()) return features;
      } catch (const Demand& demand) {
        require(std::ranges::count(demands, demand) == 0, "a value depends on itself");
        demands.push_back(demand);
        depth_ = 0;
      }
    }
  }

  const Features& recall(Value value, const Point& point) {
    std::int64_t key = 0;
    for (const IndexId index : rows_[value]) key = key * extents_[index] + point[index];
    if (const auto known = memo_[value].find(key); known != memo_[value].end())
      return known->second;
    if (++depth_ > kMaxDepth) throw Demand{value, point};
    const Node& node = graph_[value];
    Features result(element_count(node.type.shape));
    std::visit([&](const auto& op) { compute(op, {value, node, point, result}); }, node.op);
    --depth_;
    return memo_[value][key] = std::move(result);
  }

  const Features& operand(const Site& site, std::size_t i, const Point& point) {
    return recall(site.node.operands[i], point);
  }
  const Features& operand(const Site& site, std::size_t i) { return operand(site, i, site.point); }
  const Shape& shape(const Site& site, std::size_t i) const {
    return graph_[site.node.operands[i]].type.shape;
  }

  static void assign(const Site& site, const Features& features) {
    for (std::size_t i = 0; i < site.result.size(); ++i)
      site.result[i] = features[i % features.size()];
  }

  void read(const Site& site) {
    const auto [entry, fresh] = given_.try_emplace(site.value);
    Tensor& tensor = entry->second;
    if (fresh) tensor = dense(inputs_.of(site.node), DType::F64);
    std::copy_n(tensor.doubles().begin() + array_offset(tensor.shape, site.node.type, site.point),
                site.result.size(), site.result.begin());
  }

  std::int64_t id(const Site& site, const Point& point, std::int64_t table_size) {
    const auto id = static_cast<std::int64_t>(operand(site, 1, point)[0]);
    if (id < 0 || id >= table_size) throw outside_table(graph_, site.value, id);
    return id;
  }

  void compute(const op::Input&, const Site& site) { read(site); }
  void compute(const op::Parameter&, const Site& site) { read(site); }
  static void compute(const op::Constant& op, const Site& site) { site.result[0] = op.value; }
  static void compute(const op::Position& op, const Site& site) {
    site.result[0] = static_cast<double>(site.point[op.index]);
  }
  void compute(const op::Length& op, const Site& site) {
    site.result[0] = static_cast<double>(extent(op.index, site.point));
  }
  static void compute(const op::Iota&, const Site& site) {
    std::iota(site.result.begin(), site.result.end(), 0);
  }
  void compute(const op::Random& op, const Site& site) {
    auto state = random::absorb<std::uint64_t>(inputs_.key, op.site);
    for (const IndexId index :
         (op.shared ? site.node.type.rows - Rows{kBatch} : site.node.type.rows | Rows{kBatch})
             .list()) {
      state = random::absorb<std::uint64_t>(state, site.point[index]);
    }
    for (std::size_t i = 0; i < site.result.size(); ++i) {
      site.result[i] = random::draw<std::uint32_t>(state, state >> 32U, i) * random::kUnit;
    }
  }

  void compute(const op::Map& op, const Site& site) {
    const Elementwise& function = elementwise(op.function);
    std::array<const Features*, 3> operands{};
    for (int i = 0; i < function.arity; ++i) operands[i] = &operand(site, i);
    for (std::size_t feature = 0; feature < site.result.size(); ++feature) {
      std::array<double, 3> x{};
      for (int i = 0; i < function.arity; ++i) x[i] = (*operands[i])[feature % operands[i]->size()];
      site.result[feature] = function.value(x.data());
    }
  }
  void compute(const op::Convert&, const Site& site) {
    std::ranges::transform(operand(site, 0), site.result.begin(),
                           [&](double x) { return convert(x, site.node.type.element); });
  }
  void compute(const op::Pack&, const Site& site) { compute(op::Convert{}, site); }
  void compute(const op::Broadcast& op, const Site& site) {
    const Features& x = operand(site, 0);
    for_each_label<2>({{{op.from, shape(site, 0)}, {op.to, site.node.type.shape}}},
                      [&](auto at) { site.result[at[1]] = x[at[0]]; });
  }
  void compute(const op::Reshape&, const Site& site) { assign(site, operand(site, 0)); }

  // The number of elements from `axis` inwards.
  static std::int64_t span(const Shape& shape, int axis) {
    return element_count(Shape(shape.begin() + axis, shape.end()));
  }
  void compute(const op::Slice& op, const Site& site) {
    const Features& x = operand(site, 0);
    const std::int64_t part = span(site.node.type.shape, op.axis);
    const std::int64_t whole = span(shape(site, 0), op.axis);
    const std::int64_t start = op.offset * span(shape(site, 0), op.axis + 1);
    for (std::int64_t i = 0; i < site.result.size(); ++i) {
      site.result[i] = x[i / part * whole + start + i % part];
    }
  }
  void compute(const op::Concat& op, const Site& site) {
    const std::int64_t whole = span(site.node.type.shape, op.axis);
    std::int64_t start = 0;
    for (std::size_t which = 0; which < site.node.operands.size(); ++which) {
      const Features& x = operand(site, which);
      const std::int64_t part = span(shape(site, which), op.axis);
      for (std::int64_t i = 0; i < x.size(); ++i)
        site.result[i / part * whole + start + i % part] = x[i];
      start += part;
    }
  }

  void compute(const op::Reduce& op, const Site& site) {
    const bool sums = op.kind == op::Reduce::Kind::Sum;
    assign(site, {sums ? 0 : -std::numeric_limits<double>::infinity()});
    for_each(op.over, site.point, [&](const Point& point) {
      const Features& x = operand(site, 0, point);
      for_each_label<2>({{{op.from, shape(site, 0)}, {op.to, site.node.type.shape}}}, [&](auto at) {
        double& total = site.result[at[1]];
        total = sums || std::isnan(x[at[0]]) ? total + x[at[0]] : std::max(total, x[at[0]]);
      });
    });
  }
  void compute(const op::Dot& op, const Site& site) {
    for_each(op.over, site.point, [&](const Point& point) {
      const Features& a = operand(site, 0, point);
      const Features& b = operand(site, 1, point);
      for_each_label<3>(
          {{{op.left, shape(site, 0)}, {op.right, shape(site, 1)}, {op.to, site.node.type.shape}}},
          [&](auto at) { site.result[at[2]] += a[at[0]] * b[at[1]]; });
    });
  }
  void compute(const op::Argmax&, const Site& site) {
    if (operand(site, 1)[0] == 0) return;
    const Features& x = operand(site, 0);
    site.result[0] = static_cast<double>(std::ranges::max_element(x) - x.begin());
  }
  void compute(const op::Softmax& op, const Site& site) {
    const Features& own = operand(site, 0);
    for_each({op.index}, site.point, [&](const Point& point) {
      const Features& other = operand(site, 0, point);
      for (std::size_t i = 0; i < own.size(); ++i) site.result[i] += std::exp(other[i] - own[i]);
    });
    for (std::size_t i = 0; i < own.size(); ++i) {
      // A masked score has no weight, whatever the others are.
      site.result[i] = own[i] == -std::numeric_limits<double>::infinity() ? 0 : 1 / site.result[i];
    }
  }
  void compute(const op::SoftmaxGrad& op, const Site& site) {
    const Features& weight = operand(site, 0);
    const Features& gradient = operand(site, 1);
    for_each({op.index}, site.point, [&](const Point& point) {
      const Features& other_weight = operand(site, 0, point);
      const Features& other_gradient = operand(site, 1, point);
      for (std::size_t i = 0; i < weight.size(); ++i) {
        site.result[i] += weight[i] * other_weight[i] * (gradient[i] - other_gradient[i]);
      }
    });
  }
  void compute(const op::Gather&, const Site& site) {
    const std::int64_t size = element_count(site.node.type.shape);
    std::copy_n(operand(site, 0).begin() + id(site, site.point, shape(site, 0)[0]) * size, size,
                site.result.begin());
  }
  void compute(const op::Scatter& op, const Site& site) {
    for_each(op.over, site.point, [&](const Point& point) {
      const Features& x = operand(site, 0, point);
      const std::size_t start = id(site, point, site.node.type.shape[0]) * x.size();
      for (std::size_t i = 0; i < x.size(); ++i) site.result[start + i] += x[i];
    });
  }

  void compute(const op::Carry& op, const Site& site) {
    const std::int64_t before = site.point[op.index] + (op.reverse ? 1 : -1);
    const bool first = before < 0 || before == extent(op.index, site.point);
    assign(site, first ? operand(site, 0) : operand(site, 1, moved(site.point, op.index, before)));
  }
  void compute(const op::Last& op, const Site& site) {
    const std::int64_t end = op.reverse ? 0 : extent(op.index, site.point) - 1;
    assign(site, operand(site, 0, moved(site.point, op.index, end)));
  }
  void compute(const op::Rename& op, const Site& site) {
    Point point = site.point;
    for (const auto& [from, to] : op.pairs) point[from] = site.point[to];
    assign(site, operand(site, 0, point));
  }
  void compute(const op::Past& op, const Site& site) {
    const IndexId step = *graph_.indices[op.prefix].parent;
    assign(site, operand(site, 0, moved(site.point, step, site.point[op.prefix])));
  }
  void compute(const op::Distinct& op, const Site& site) {
    compute(op::Rename{{{op.position, op.token}}}, site);
  }
  void compute(const op::Share& op, const Site& site) {
    compute(op::Rename{{{op.token, op.position}}}, site);
  }
  void compute(const op::Collect& op, const Site& site) { compute(op::Distinct{op}, site); }
  void compute(const op::PastGrad& op, const Site& site) {
    const IndexId step = *graph_.indices[op.prefix].parent;
    for (Point point = moved(site.point, op.prefix, site.point[step]);
         point[step] < extent(step, point); ++point[step]) {
      std::ranges::transform(site.result, operand(site, 0, point), site.result.begin(),
                             std::plus());
    }
  }

  const Graph& graph_;
  const Inputs& inputs_;
  std::map<Value, Tensor> given_;  // The inputs and parameters that have been read, in F64.
  std::vector<std::int64_t> extents_;
  std::vector<std::vector<IndexId>> rows_;
  std::vector<std::unordered_map<std::int64_t, Features>> memo_;
  int depth_ = 0;
};

}  // namespace

Tensors interpret(const Graph& graph, const Inputs& inputs) {
  Interpreter interpreter(graph, inputs);
  Tensors outputs;
  for (const Output& output : graph.outputs)
    outputs[output.port.text()] = interpreter.output(output.value);
  return outputs;
}

}  // namespace heed::runtime
