// Lowers arithmetic, reductions and look-ups to the graph's primitives.
#include "frontend/algebra.h"

#include <algorithm>
#include <cstdlib>

#include "frontend/diagnostics.h"
#include "frontend/limits.h"

namespace heed::frontend {
namespace {

using ir::Function;

// Mixtures of distributions, and their multiples, still look like distributions.
bool keeps_probabilities(Function function, const std::vector<Tensor>& operands) {
  if (function == Function::Add) return std::ranges::all_of(operands, &Tensor::probabilities);
  if (function != Function::Mul) return function == Function::Sigmoid;
  return (operands[0].probabilities && !operands[0].dims.empty() && operands[1].dims.empty()) ||
         (operands[1].probabilities && !operands[1].dims.empty() && operands[0].dims.empty());
}

// Of tensors that have been subscripted down to scalars.
Tensor contract(Space& space, Tensor a, const Tensor& b, const Indices& over, const Indices& dims) {
  a = cover(space, a, statics(over) - b.features);
  const Indices all = common_features({a, b});
  const Indices kept = all - over;
  check_limits(kept);
  return {space.build.dot(a.node, labels(a.features, all), b.node, labels(b.features, all),
                          labels(kept, all), rows(over)),
          dims, kept};
}

Tensor argmax(Space& space, const Tensor& x, const Index& index) {
  if (!index.is_row() && x.features.size() == 1) {
    return {space.build.argmax(x.node, space.build.constant(1)), x.dims, {}, index.axis};
  }
  const Tensor is_best =
      map(space, Function::Equal, {x, reduce(space, Reduction::Max, x, {index})});
  const Tensor final_place =
      map(space, Function::Sub, {extent(space, index.axis), scalar(space, 1)});
  const Tensor places =
      map(space, Function::Select, {is_best, position(space, index), final_place});
  const Tensor first = reduce(space, Reduction::Min, places, {index});
  return index.is_row() ? first : to_ids(space, first, index.axis);
}

// Builds a result that needs its id to be one number, once for each value of the id's indices.
Tensor for_each_id(Space& space, const Tensor& x, const Tensor& id,
                   const std::function<Tensor(const Tensor&, ir::Value)>& build) {
  if (id.features.empty()) return build(x, space.build.convert(id.node, ir::Element::I32));
  const Index& index = id.features[0];
  return unroll(space, index, [&](std::int64_t value) {
    return for_each_id(space, fix(space, x, index, value), fix(space, id, index, value), build);
  });
}

}  // namespace

Tensor map(Space& space, Function function, std::vector<Tensor> operands) {
  Tensor result{.ids = operands.back().ids,
                .probabilities = keeps_probabilities(function, operands)};
  result.dims = open_alike(space, operands);
  result.features = common_features(operands);
  std::vector<ir::Value> nodes;
  nodes.reserve(operands.size());
  for (const Tensor& x : operands) {
    nodes.push_back(x.features.empty() ? x.node : arrange(space, x, result.features));
  }
  result.node = space.build.map(function, std::move(nodes));
  return result;
}

Tensor matmul(Space& space, const Tensor& a, const Tensor& b) {
  const Indices all = space.spare(a.dims + Indices(b.dims.begin() + 1, b.dims.end()));
  const auto shared = all.begin() + std::ssize(a.dims) - 1;
  const Indices dims = all - Indices{*shared};
  check_limits(dims);
  const Tensor left = at(space, a, {all.begin(), shared + 1});
  return contract(space, left, at(space, b, {shared, all.end()}), {*shared}, dims);
}

Tensor softmax(Space& space, const Tensor& x) {
  Tensor y = x;
  const Index& index = x.dims[0];
  const auto axis = std::ranges::find(x.features, index) - x.features.begin();
  y.node = index.is_row() ? space.build.softmax(x.node, index.id)
                          : space.build.feature_softmax(x.node, static_cast<int>(axis));
  y.probabilities = true;
  return y;
}

Tensor cross_entropy(Space& space, const Tensor& logits, const Tensor& id, double smoothing) {
  if (logits.features.size() == 1 && id.features.empty()) {
    return {space.build.cross_entropy(logits.node, id.node, smoothing)};
  }
  const Index index = ((logits.features - logits.dims) + id.features)[0];
  return unroll(space, index, [&](std::int64_t value) {
    return cross_entropy(space, fix(space, logits, index, value), fix(space, id, index, value),
                         smoothing);
  });
}

Tensor dropout(Space& space, const Tensor& x, double rate) {
  Tensor y = cover(space, at(space, x, {}), statics(space.bound()));
  y.node = space.build.dropout(y.node, rate, rows(space.bound()));
  return y;
}

Tensor reduce(Space& space, Reduction kind, const Tensor& x, const Indices& over) {
  if (kind == Reduction::Mean) {
    Tensor mean = reduce(space, Reduction::Sum, x, over);
    for (const Index& index : over) {
      mean = map(space, Function::Div, {mean, extent(space, index.axis)});
    }
    return mean;
  }
  if (kind == Reduction::Min) {
    const Tensor negated = map(space, Function::Neg, {x});
    return map(space, Function::Neg, {reduce(space, Reduction::Max, negated, over)});
  }
  const Tensor whole = cover(space, at(space, x, {}), over);
  if (kind == Reduction::Argmax) return argmax(space, whole, over[0]);
  const Indices kept = whole.features - over;
  const ir::Labels from = labels(whole.features, whole.features);
  const ir::Labels to = labels(kept, whole.features);
  using Kind = ir::op::Reduce::Kind;
  const ir::Value node = kind == Reduction::LogSumExp
                             ? space.build.logsumexp(whole.node, from, to, rows(over))
                             : space.build.reduce(kind == Reduction::Sum ? Kind::Sum : Kind::Max,
                                                  whole.node, from, to, rows(over));
  return {node, whole.dims, kept};
}

Tensor reduce_all(Space& space, Reduction kind, const Tensor& x) {
  const Indices over = space.spare(x.dims);
  const Tensor element = at(space, x, over);
  const Space::Binding binding(space, over);
  return reduce(space, kind, element, over);
}

Tensor sum_of_products(Space& space, const Tensor& a, const Tensor& b, const Indices& over) {
  std::vector<Tensor> factors{a, b};
  const Indices dims = open_alike(space, factors);
  return contract(space, factors[0], factors[1], over, dims);
}

Tensor where_equal(Space& space, const Tensor& x, const Index& index, const Tensor& wanted) {
  const Space::Binding binding(space, {index});
  const Tensor here = map(space, Function::Equal, {position(space, index), wanted});
  const Tensor only = map(space, Function::Select, {here, to_floats(space, x), scalar(space, 0)});
  return to_ids(space, reduce(space, Reduction::Sum, only, {index}), x.ids);
}

Tensor gather(Space& space, const Tensor& table, const Tensor& row) {
  return for_each_id(space, at(space, table, {}), row, [&](const Tensor& x, ir::Value id) {
    const Indices first{x.dims[0]};
    const Indices rest = x.features - first;
    return Tensor{space.build.gather(arrange(space, x, first + rest), id), x.dims - first, rest,
                  x.ids};
  });
}

Tensor pick(Space& space, const Tensor& x, const Tensor& place) {
  const Index index = space.spare(x.dims)[0];
  return where_equal(space, at(space, x, {index}), index, map(space, Function::Floor, {place}));
}

Tensor shift(Space& space, Tensor x, std::int64_t offset) {
  const ir::Value zero = space.build.constant(0, space.build.type(x.node).element);
  for (std::int64_t step = 0; step < std::abs(offset); ++step) {
    space.spend(1);
    x.node = space.build.shift(x.node, zero, x.dims[0].id, offset > 0);
  }
  return x;
}

Tensor end_of(Space& space, Tensor x, bool first) {
  const Index index = x.dims[0];
  if (index.axis.until) {
    const Tensor step{space.build.position(*index.axis.until)};
    return pick(space, x, first ? scalar(space, 0) : step);
  }
  x.node = space.build.last(x.node, index.id, first);
  x.dims.erase(x.dims.begin());
  return x;
}

Tensor scatter(Space& space, const Tensor& x, const Tensor& ids) {
  const Indices over{space.spare(x.dims)[0]};
  const Indices table{space.fresh(*ids.ids)};
  const Tensor part = at(space, x, over);
  const Tensor id = at(space, ids, over);
  Tensor result{.dims = table + part.dims, .features = table + part.features};
  check_limits(result.features);
  if (over[0].is_row() && id.features.empty()) {
    result.node = space.build.scatter(part.node, id.node, ids.ids->size, rows(over));
  } else {
    const Tensor hit =
        map(space, Function::Equal, {position(space, table[0]), to_floats(space, id)});
    result = contract(space, hit, part, over, result.dims);
  }
  result.probabilities = x.probabilities;
  return result;
}

Tensor past(Space& space, const Tensor& x, const Index& loop) {
  Tensor y = at(space, x, {});
  for (const ir::IndexId row : space.build.type(y.node).rows.list()) {
    if (space.build.graph().indices[row].parent != loop.id) continue;
    throw error({}, "this already runs over past steps, so it has no `past`")
        .help("reduce it over those steps first");
  }
  Axis earlier = loop.axis;
  earlier.until = loop.id;
  const Index prefix = space.primary(earlier);
  y.node = space.build.rename(y.node, {{loop.id, prefix.id}});
  return close(space, y, {prefix});
}

}  // namespace heed::frontend
