// Finds the contractions that are matrix products, and gives them the two forms that back ends
// tile:
//
//   x<rows>[K] times a weight [N, K] or [K, N]      for a layer, and for its input's gradient
//   g<rows>[M] times x<rows>[N], summed over rows   for a weight's gradient
//
// The right operand becomes a Pack, which is how later stages know a product.
#include <algorithm>

#include "passes/labels.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {
namespace {

using namespace ir;

struct Factor {
  Value value;
  Labels labels;
};

class ProductBuilder {
 public:
  ProductBuilder(Builder& builder, const CompileOptions& options)
      : b_(builder), element_(options.operands()), gpu_(options.target.gpu) {}

  std::optional<Value> form(const Node& node, const op::Dot& dot) {
    Factor left{node.operands[0], dot.left};
    Factor right{node.operands[1], dot.right};
    if (rows(left).empty() || (!rows(right).empty() && !dot.to.starts_with(left.labels)))
      std::swap(left, right);
    if (rows(left).empty() || left.labels.empty()) return {};

    const Labels columns = without(right.labels, left.labels);
    const bool applies_weight = rows(right).empty() && dot.over.empty() &&
                                without(left.labels, right.labels).empty() &&
                                is_permutation(columns, dot.to);
    const bool sums_rows = rows(left) == dot.over && rows(right) == dot.over &&
                           is_permutation(left.labels + right.labels, dot.to);
    const bool has_form = applies_weight || (sums_rows && element_ != Element::I8);
    if (columns.empty() || !has_form) return {};

    const Value x = flat(left, {left.labels});
    Value product = 0;
    if (sums_rows) {
      product =
          b_.dot(rounded(x), "m", pack(rounded(flat(right, {columns})), 0), "n", "mn", dot.over);
    } else if (right.labels.starts_with(left.labels)) {
      product = apply_weight(x, flat(right, {left.labels, columns}), "kn");
    } else {
      product = apply_weight(x, flat(right, {columns, left.labels}), "nk");
    }
    const Labels produced = sums_rows ? left.labels + columns : columns;
    const Value shaped = b_.reshape(product, sizes_of(produced, dot.to, node.type.shape));
    return b_.broadcast(shaped, produced, dot.to, node.type.shape);
  }

 private:
  static bool is_permutation(const Labels& a, const Labels& b) {
    return std::ranges::is_permutation(a, b);
  }
  Rows rows(const Factor& factor) const { return b_.type(factor.value).rows; }

  // One axis for each group of labels.
  Value flat(const Factor& factor, const std::vector<Labels>& groups) {
    const Shape shape = b_.type(factor.value).shape;
    Labels order;
    Shape merged;
    for (const Labels& group : groups) {
      order += group;
      merged.push_back(element_count(sizes_of(group, factor.labels, shape)));
    }
    const Value ordered =
        b_.broadcast(factor.value, factor.labels, order, sizes_of(order, factor.labels, shape));
    return derived(b_.reshape(ordered, merged), factor.value, ".flat");
  }

  Value rounded(Value x) { return derived(b_.convert(x, element_), x, ".bf16"); }

  Value apply_weight(Value x, Value weight, const Labels& labels) {
    const auto axis = static_cast<int>(labels.find('k'));
    // A processor rounds a weight as it packs it. A GPU reads one rounded copy either way round.
    if (element_ != Element::I8)
      return b_.dot(rounded(x), "k", pack(gpu_ ? rounded(weight) : weight, axis), labels, "n");

    // Each row of x and each output's weights get a scale of their own. Processors multiply
    // unsigned bytes by signed ones, so x is raised by 128, and what that adds is taken off again.
    const Value x_step = step(x, "k", "");
    const Value weight_step = step(weight, labels, "n");
    const Value raised = b_.add(b_.mul(x, b_.div(b_.constant(1), x_step)), b_.constant(128));
    const Value bytes = derived(
        b_.convert(b_.div(weight, b_.broadcast(weight_step, "n", labels, b_.type(weight).shape)),
                   Element::I8),
        weight, ".i8");
    const Value excess = b_.mul(b_.sum(bytes, labels, "n"), b_.constant(128));
    const Value sums = b_.dot(derived(b_.convert(raised, Element::U8), x, ".u8"), "k",
                              pack(bytes, axis), labels, "n");
    return b_.mul(b_.mul(b_.sub(sums, excess), weight_step), x_step);
  }

  // What one unit of a byte stands for.
  Value step(Value x, const Labels& from, const Labels& to) {
    const Value largest =
        b_.reduce(op::Reduce::Kind::Max, b_.map(Function::Abs, {x}), from, to, {});
    return b_.mul(b_.map(Function::Max, {largest, b_.constant(1e-20)}), b_.constant(1.0 / 127));
  }

  Value pack(Value x, int axis) {
    return derived(b_.add_node(op::Pack{axis}, {x}, {element_}), x, ".packed");
  }

  Value derived(Value value, Value origin, const char* suffix) {
    const std::string name = b_.graph()[origin].name;
    return name.empty() || value == origin ? value : b_.name(value, name + suffix);
  }

  Builder& b_;
  Element element_;
  bool gpu_;
};

bool rounds(const Node& node) {
  return node.is<op::Convert>() && node.type.element == Element::BF16;
}

// A bias's gradient is a product with a vector of ones. If it reads the rounded operand of its
// weight's gradient, that large value is never stored in f32.
Graph share_rounded(const Graph& graph) {
  const auto users = graph.users();
  return rewrite(graph, [&](Builder& b, const Node& node, Value old) -> std::optional<Value> {
    // Collecting is a product too, with a matrix of zeros and ones.
    if (node.is<op::Collect>())
      return b.add_node(node.op, {b.convert(node.operands[0], Element::BF16), node.operands[1]});
    const auto* sum = node.as<op::Reduce>();
    if (sum == nullptr || sum->kind != op::Reduce::Kind::Sum || !sum->over.has(kBatch) ||
        sum->from != sum->to ||
        std::ranges::none_of(users[graph[old].operands[0]], [&](Value user) {
          return rounds(graph[user]) || graph[user].is<op::Collect>();
        })) {
      return {};
    }
    return b.sum(b.convert(node.operands[0], Element::BF16), sum->over);
  });
}

// A concatenation is always stored, so its parts are rounded on their way into it.
Graph round_parts(const Graph& graph) {
  const auto users = graph.users();
  return rewrite(graph, [&](Builder& b, const Node& node, Value old) -> std::optional<Value> {
    if (!rounds(node) || users[graph[old].operands[0]].size() > 1) return {};
    Node whole = b.graph()[node.operands[0]];
    if (!whole.is<op::Concat>()) return {};
    for (Value& part : whole.operands) part = b.convert(part, Element::BF16);
    return b.add_node(whole.op, whole.operands);
  });
}

// Where an embedding is also a product's weight, its rows are read from the packed matrix, so that
// a model in use holds the matrix once. Training needs both forms anyway, and the plain one is
// quicker to read.
Graph gather_from_packed(const Graph& graph) {
  const auto users = graph.users();
  const Op pack = op::Pack{1};
  return rewrite(graph, [&](Builder& b, const Node& node, Value old) -> std::optional<Value> {
    if (!node.is<op::Gather>()) return {};
    const Value table = graph[old].operands[0];
    if (!graph[table].is<op::Parameter>() ||
        std::ranges::none_of(users[table], [&](Value user) { return graph[user].op == pack; }))
      return {};
    return b.gather(b.add_node(pack, {node.operands[0]}), node.operands[1]);
  });
}

}  // namespace

Graph form_products(const Graph& graph, const CompileOptions& options) {
  const Graph result =
      rewrite(graph, [&](Builder& b, const Node& node, Value) -> std::optional<Value> {
        const auto* dot = node.as<op::Dot>();
        if (dot == nullptr || b.graph().is_product(node)) return {};
        return ProductBuilder(b, options).form(node, *dot);
      });
  if (options.operands() == Element::BF16) return round_parts(share_rounded(result));
  const bool packs_exactly = options.operands() == Element::F32 && !options.target.gpu;
  return packs_exactly && !options.gradients ? gather_from_packed(result) : result;
}

}  // namespace heed::passes
