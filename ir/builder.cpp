#include "ir/builder.h"

#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/error.h"
#include "ir/random.h"
#include "ir/verify.h"

namespace heed::ir {

namespace {

// It takes in only those attributes that tell very many nodes apart.
std::size_t hash_of(const Op& op, const std::vector<Value>& operands, const Type& type) {
  std::uint64_t hash = op.index();
  const auto add = [&](std::uint64_t word) { hash = random::absorb(hash, word); };
  for (const Value operand : operands) add(operand);
  for (const std::int64_t size : type.shape) add(size);
  std::visit(Overloaded{[&](const op::Parameter& op) { add(std::hash<std::string>()(op.name)); },
                        [&](const op::Constant& op) { add(std::hash<double>()(op.value)); },
                        [&](const op::Random& op) { add(op.site); },
                        [&](const op::Slice& op) { add(op.offset); }, [](const auto&) {}},
             op);
  return hash;
}

}  // namespace

Value Builder::name(Value value, const std::string& name) {
  Node& node = graph_.nodes[value];
  if (node.name.empty() && !node.is<op::Constant>()) node.name = name;
  return value;
}

Value Builder::append(Op op, std::vector<Value> operands, Type type) {
  graph_.nodes.push_back({std::move(op), std::move(operands), std::move(type), {}, where_});
  return graph_.size() - 1;
}

Value Builder::add_node(Op op, std::vector<Value> operands, const Type& type) {
  Type result = infer_type(graph_, op, operands, type);
  if (const auto* random = std::get_if<op::Random>(&op)) {
    next_site_ = std::max(next_site_, random->site + 1);
  }
  const std::size_t key = hash_of(op, operands, result);
  for (auto [entry, end] = known_.equal_range(key); entry != end; ++entry) {
    const Node& node = graph_[entry->second];
    if (node.operands == operands && node.op == op && node.type == result) return entry->second;
  }
  known_.emplace(key, graph_.size());
  return append(std::move(op), std::move(operands), std::move(result));
}

Value Builder::input(const std::string& name, const Type& type) {
  return this->name(add_node(op::Input{name}, {}, type), name);
}

Value Builder::parameter(const std::string& name, const Shape& shape, bool frozen) {
  return this->name(add_node(op::Parameter{name, frozen}, {}, {.shape = shape}), name);
}

Value Builder::constant(double value, Element element) {
  return add_node(op::Constant{value}, {}, {element});
}

Value Builder::filled(double value, const Type& type) {
  return expand(constant(value, type.element), type.rows, type.shape);
}

Value Builder::position(IndexId index) {
  return add_node(op::Position{index}, {}, {.rows = batch()});
}
Value Builder::length(IndexId index) { return add_node(op::Length{index}, {}, {.rows = batch()}); }
Value Builder::iota(std::int64_t size) { return add_node(op::Iota{}, {}, {.shape = {size}}); }

Value Builder::random(Rows rows, const Shape& shape, bool shared) {
  return add_node(op::Random{next_site_, shared}, {},
                  {Element::F32, graph_.with_parents(rows) | batch(), shape});
}

Value Builder::map(Function function, std::vector<Value> operands) {
  return add_node(op::Map{function}, std::move(operands));
}

Value Builder::convert(Value x, Element element) {
  return type(x).element == element ? x : add_node(op::Convert{}, {x}, {element});
}

Value Builder::broadcast(Value x, const Labels& from, const Labels& to, const Shape& shape,
                         Rows more_rows) {
  if (from == to && type(x).rows.covers(more_rows)) return x;
  if (!more_rows.empty()) more_rows |= batch();
  return add_node(op::Broadcast{from, to}, {x}, {Element::F32, more_rows, shape});
}

Value Builder::expand(Value x, Rows rows, const Shape& shape) {
  return broadcast(x, default_labels(type(x).shape.size()), default_labels(shape.size()), shape,
                   rows);
}

Value Builder::reshape(Value x, const Shape& shape) {
  return type(x).shape == shape ? x : add_node(op::Reshape{}, {x}, {.shape = shape});
}

Value Builder::slice(Value x, int axis, std::int64_t offset, std::int64_t size) {
  Shape shape = type(x).shape;
  if (offset == 0 && shape.at(axis) == size) return x;
  shape.at(axis) = size;
  return add_node(op::Slice{axis, offset}, {x}, {.shape = shape});
}

Value Builder::concat(const std::vector<Value>& parts, int axis) {
  return parts.size() == 1 ? parts[0] : add_node(op::Concat{axis}, parts);
}

Value Builder::reduce(op::Reduce::Kind kind, Value x, const Labels& from, const Labels& to,
                      Rows over) {
  if (from == to && over.empty()) return x;
  return add_node(op::Reduce{kind, from, to, over}, {expand(x, over, type(x).shape)});
}

Value Builder::sum(Value x, Rows over) {
  const Labels labels = default_labels(type(x).shape.size());
  return sum(x, labels, labels, over);
}

Value Builder::dot(Value a, const Labels& left, Value b, const Labels& right, const Labels& to,
                   Rows over) {
  a = expand(a, over - type(b).rows, type(a).shape);
  return add_node(op::Dot{left, right, to, over}, {a, b});
}

Value Builder::argmax(Value vector, Value wanted) {
  return add_node(op::Argmax{}, {vector, wanted});
}

Value Builder::softmax(Value scores, IndexId index) {
  return add_node(op::Softmax{index}, {expand(scores, {index}, type(scores).shape)});
}

Value Builder::gather(Value table, Value id) { return add_node(op::Gather{}, {table, id}); }

Value Builder::scatter(Value x, Value id, std::int64_t table_size, Rows over) {
  x = expand(x, over - type(id).rows, type(x).shape);
  return add_node(op::Scatter{over}, {x, id}, {.shape = {table_size}});
}

Value Builder::open_carry(Value initial, IndexId index, bool reverse, Rows rows) {
  Type result = type(initial);
  result.rows = graph_.with_parents(result.rows | rows | Rows{index}) | batch();
  // Until it is closed it keeps its value, and is shared with no other.
  return append(op::Carry{index, reverse}, {initial, graph_.size()}, result);
}

void Builder::close_carry(Value carry, Value next) {
  Node& node = graph_.nodes[carry];
  node.operands[1] = next;
  infer_type(graph_, node.op, node.operands, node.type);
}

Value Builder::shift(Value x, Value edge, IndexId index, bool reverse) {
  Type result = type(x);
  result.rows |= type(edge).rows | Rows{index} | batch();
  if (result.shape.empty()) result.shape = type(edge).shape;
  return add_node(op::Carry{index, reverse}, {edge, x}, result);
}

Value Builder::last(Value x, IndexId index, bool reverse) {
  return type(x).rows.has(index) ? add_node(op::Last{index, reverse}, {x}) : x;
}

Value Builder::rename(Value x, const std::vector<std::pair<IndexId, IndexId>>& pairs) {
  // First the replacements that merely relabel. The others wait at an index that is out of the way.
  op::Rename plain;
  std::vector<std::pair<IndexId, IndexId>> waiting;
  Rows taken = type(x).rows;
  std::vector<std::pair<IndexId, IndexId>> moves;
  std::ranges::copy_if(pairs, std::back_inserter(moves), [&](auto pair) {
    return pair.first != pair.second && taken.has(pair.first);
  });
  for (const auto& [from, to] : moves) taken = taken - Rows{from};
  for (const auto& [from, to] : moves) {
    if (graph_.indices[from].parent == graph_.indices[to].parent && !taken.has(to)) {
      plain.pairs.emplace_back(from, to);
      taken |= {to};
    } else {
      waiting.emplace_back(from, to);
    }
  }
  Rows wanted = taken;
  for (const auto& [from, to] : waiting) wanted |= graph_.with_parents({to});
  for (auto& [from, to] : waiting) {
    const auto parent = graph_.indices[to].parent;
    const Index index = graph_.indices[from];
    const bool is_past = parent && !index.parent && !taken.has(*parent) && !taken.has(to) &&
                         std::ranges::count(waiting, to, &std::pair<IndexId, IndexId>::second) == 1;
    IndexId place = from;
    if (is_past) {
      place = *parent;
    } else if (wanted.has(from)) {
      place = graph_.add_index(index.name, index.length, index.parent);
    }
    if (place != from) plain.pairs.emplace_back(from, place);
    taken |= {place};
    wanted |= {place};
    from = place;
  }
  if (!plain.pairs.empty()) x = add_node(plain, {x});

  // A Past reads all of its parent's uses at the earlier step, so it goes before any diagonal.
  std::ranges::stable_partition(
      waiting, [&](auto pair) { return graph_.indices[pair.second].parent == pair.first; });
  for (const auto& [from, to] : waiting) {
    if (graph_.indices[to].parent == from) {
      x = add_node(op::Past{to}, {x});
    } else {
      const Element element = type(x).element;
      const Value diagonal = equal(position(from), position(to));
      x = convert(sum(select(diagonal, convert(x, Element::F32), constant(0)), {from}), element);
    }
  }
  return x;
}

std::pair<Value, Value> Builder::centre(Value x, const Labels& from, const Labels& to, Rows over) {
  // A finite offset keeps an infinite element from becoming NaN.
  const Value largest = map(Function::Detach, {reduce(op::Reduce::Kind::Max, x, from, to, over)});
  const Value offset = map(Function::Min, {map(Function::Max, {largest, constant(-kLargestFloat)}),
                                           constant(kLargestFloat)});
  return {offset, sub(x, broadcast(offset, to, from, type(x).shape))};
}

Value Builder::logsumexp(Value x, const Labels& from, const Labels& to, Rows over) {
  const auto [offset, centred] = centre(x, from, to, over);
  return add(map(Function::Log, {sum(map(Function::Exp, {centred}), from, to, over)}), offset);
}

Value Builder::feature_softmax(Value x, int axis) {
  const Labels all = default_labels(type(x).shape.size());
  const Labels rest = Labels(all).erase(axis, 1);
  const Value powers = map(Function::Exp, {centre(x, all, rest, {}).second});
  const Value total = sum(powers, all, rest);
  // Where every score is masked, the powers are 0, and are divided by 1.
  return div(powers, broadcast(add(total, equal(total, constant(0))), rest, all, type(x).shape));
}

Value Builder::cross_entropy(Value logits, Value id, double smoothing) {
  const auto [offset, centred] = centre(logits, "i", "", {});
  const Value normaliser = map(Function::Log, {sum(map(Function::Exp, {centred}), "i", "")});
  Value reference = gather(logits, id);
  if (smoothing != 0) {
    const double share = smoothing / static_cast<double>(type(logits).shape[0]);
    reference =
        add(mul(reference, constant(1 - smoothing)), mul(sum(logits, "i", ""), constant(share)));
  }
  return sub(normaliser, sub(reference, offset));
}

Value Builder::dropout(Value x, double rate, Rows rows) {
  if (rate == 0) return x;
  const Value draw = random(rows | type(x).rows, type(x).shape);
  const Value kept = constant(rate < 1 ? 1 / (1 - rate) : 0);
  return mul(x, select(map(Function::Less, {draw, constant(rate)}), constant(0), kept));
}

}  // namespace heed::ir
