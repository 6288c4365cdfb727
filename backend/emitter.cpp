#include "backend/emitter.h"

#include <algorithm>

#include "backend/tile.h"
#include "ir/elementwise.h"
#include "ir/error.h"
#include "ir/random.h"

namespace heed::backend {

using namespace ir;

Access Access::at(IndexId index, Int coordinate) const {
  Access moved = *this;
  moved.point[index] = coordinate;
  return moved;
}

Access Access::relabelled(const Labels& from, const Labels& to) const {
  Access result{point};
  for (const char label : to) {
    if (from.find(label) == axis) {
      result.axis = static_cast<int>(result.features.size());
      result.count = count;
    }
    result.features.push_back(features[from.find(label)]);
  }
  return result;
}

Emitter::Emitter(Code& code, const Plan& plan, const Kernel& kernel)
    : code_(code), plan_(plan), graph_(plan.graph), kernel_(kernel) {}

Int Emitter::once(std::size_t offset, bool is_address) {
  if (!fields_.contains(offset)) {
    fields_[offset] = code_.at_entry([&] {
      const Int field = code_.parameter(0) + offset;
      return is_address ? code_.load_address(field) : code_.load_integer(field, 64);
    });
  }
  return fields_[offset];
}

Int Emitter::from_table(Value value, std::size_t offset) {
  const auto slot = std::ranges::find(kernel_.operands, value);
  require(slot != kernel_.operands.end(), "a kernel uses only its operands");
  const Int table = once(offsetof(Frame, operands), true);
  return code_.at_entry([&] {
    return code_.load_integer(
        table + ((slot - kernel_.operands.begin()) * sizeof(Operand) + offset), 64);
  });
}

Int Emitter::point_count() { return once(offsetof(Frame, point_count), false); }

Point Emitter::point(Int number) {
  Point point;
  for (const IndexId index : kernel_.bound.list()) point[index] = position(index);
  Int address = once(offsetof(Frame, points), true) + number * (4 * schedule().grid.rows.size());
  for (const IndexId index : schedule().grid.order()) {
    point[index] = code_.load_integer(address, 32);
    address = address + 4;
  }
  return point;
}

Range Emitter::own_points() {
  const Int size = once(offsetof(Frame, points_per_task), false);
  const Int first = task() / schedule().grid.columns * size;
  return {first, min(first + size, point_count())};
}

Int Emitter::position(IndexId index) {
  return once(offsetof(Frame, positions) + index * sizeof(std::int64_t), false);
}

Int Emitter::extent(IndexId index) {
  return once(offsetof(Frame, extents) + index * sizeof(std::int64_t), false);
}

Int Emitter::length(IndexId index, const Point& point) {
  if (index == kBatch) return extent(kBatch);
  if (const auto parent = graph_.indices[index].parent) return point.at(*parent) + 1;
  return code_.load_integer(
      once(offsetof(Frame, lengths) + index * sizeof(void*), true) + point.at(kBatch) * 4, 32);
}

void Emitter::for_rows(Rows rows, const Point& point,
                       const std::function<void(const Point&)>& body) {
  if (rows.empty()) return body(point);
  // An index's length depends only on lower ones.
  const IndexId index = std::ranges::min(rows.list());
  const auto loop = graph_.indices[index].distinct ? &Code::loop : &Code::repeat;
  const bool windowed = window_ && window_->index == index;
  const Int end = length(index, point);
  (code_.*loop)(windowed ? window_->range.begin : code_.integer(0),
                windowed ? min(end, window_->range.end) : end, 1, [&](Int coordinate) {
                  for_rows(rows - Rows{index}, Access{point}.at(index, coordinate).point, body);
                });
}

void Emitter::for_vectors(std::int64_t size, int width, const std::optional<Range>& range,
                          const std::function<void(Int, int)>& body) {
  const auto [begin, end] = range.value_or(Range{code_.integer(0), code_.integer(size)});
  const Int tail = code_.integer(size - size % width);
  if (size >= width)
    code_.loop(begin, min(end, tail), width, [&](Int first) { body(first, width); });
  if (size % width != 0) {
    code_.when((tail < end) & (begin < tail + 1),
               [&] { body(tail, static_cast<int>(size % width)); });
  }
}

void Emitter::for_features(const Point& point, const Shape& shape, int axis, int width,
                           const std::optional<Range>& range,
                           const std::function<void(const Access&)>& body) {
  Access access{point, std::vector<Coordinate>(shape.size()), axis};
  const std::function<void(int)> nest = [&](int depth) {
    if (depth == shape.size()) return body(access);
    for_vectors(shape[depth], depth == axis ? width : 1, depth == 0 ? range : std::nullopt,
                [&](Int first, int count) {
                  access.features[depth] = {first};
                  if (depth == axis) access.count = count;
                  nest(depth + 1);
                });
  };
  nest(0);
}

Int Emitter::base_address(Value value) {
  if (!bases_.contains(value)) {
    const Int slot = once(offsetof(Frame, buffers), true);
    const Int number = from_table(value, offsetof(Operand, value));
    bases_[value] = code_.at_entry([&] {
      const Int entry = slot + number * sizeof(std::uintptr_t);
      return buffer(value).space == Buffer::Space::Scratch
                 ? scratch() + code_.load_integer(entry, 64)
                 : code_.load_address(entry);
    });
  }
  return bases_[value];
}

Int Emitter::given_stride(Value value, IndexId index) {
  if (!strides_.contains({value, index})) {
    const Int table = once(offsetof(Frame, strides), true);
    const Int number = from_table(value, offsetof(Operand, value));
    strides_[{value, index}] = code_.at_entry([&] {
      const Int strides = code_.load_address(table + number * sizeof(void*));
      return code_.load_integer(strides + index * sizeof(std::int64_t), 64);
    });
  }
  return strides_[{value, index}];
}

// Search reorders beams by a table, and moves no data.
Point Emitter::follow_ancestors(const Buffer& layout, Point point) {
  if (!graph_.beam || !graph_.stepped || !layout.rows.covers({*graph_.beam, *graph_.stepped}))
    return point;
  const Int step = point.at(*graph_.stepped);
  if (step.value == position(*graph_.stepped).value) return point;
  const Int entry =
      (point.at(kBatch) * extent(*graph_.beam) + point.at(*graph_.beam)) * extent(*graph_.stepped) +
      step;
  point[*graph_.beam] = code_.load_integer(once(offsetof(Frame, ancestors), true) + entry * 4, 32);
  return point;
}

Int Emitter::row_address(Value value, const Point& wanted) {
  const Buffer& layout = buffer(value);
  const Point point = follow_ancestors(layout, wanted);
  Int address = base_address(value);
  if (layout.space == Buffer::Space::External) {
    for (const IndexId index : layout.rows.list())
      address = address + point.at(index) * given_stride(value, index);
    return address;
  }
  Int stride = code_.integer(layout.row_bytes);
  std::vector<IndexId> inner_first = layout.rows.list();
  std::ranges::reverse(inner_first);
  for (const IndexId index : inner_first) {
    const bool ring = layout.ring.has(index);
    address = address + (ring ? point.at(index) & 1 : point.at(index)) * stride;
    stride = ring ? stride * 2 : stride * extent(index);
  }
  return layout.points > 1 ? address + own_point_ * stride : address;
}

void Emitter::pad_rows(const Point& point) {
  for (const Value value : kernel_.writes) {
    const Type& type = graph_[value].type;
    if (type.element != Element::BF16 || type.shape.size() != 1 || type.shape[0] % 2 == 0) continue;
    for_rows(type.rows - kernel_.region.rows - kernel_.bound, point, [&](const Point& row) {
      code_.store(row_address(value, row) + 2 * type.shape[0], code_.constant(0, Element::BF16),
                  value);
    });
  }
}

std::pair<Int, std::int64_t> Emitter::flatten(const Shape& shape, const Access& access) {
  Int position = code_.integer(0);
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  std::int64_t lane_stride = 1;
  for (int axis = static_cast<int>(shape.size()); axis-- > 0; stride *= shape[axis]) {
    position = access.features[axis].base * stride + position;
    offset += access.features[axis].offset * stride;
    if (axis == access.axis) lane_stride = stride;
  }
  return {position + offset, lane_stride};
}

Int Emitter::address(Value value, const Access& access) {
  const Type& type = graph_[value].type;
  return row_address(value, access.point) +
         flatten(type.shape, access).first * byte_size(type.element);
}

Lanes Emitter::load_as(Value value, const Shape& shape, const Access& access) {
  const Element element = graph_[value].type.element;
  if (const auto* constant = graph_[value].as<op::Constant>())
    return code_.constant(constant->value, element);
  const auto [position, stride] = flatten(shape, access);
  return code_.load(row_address(value, access.point) + position * byte_size(element), element,
                    access.count, value, stride);
}

Lanes Emitter::load(Value value, const Access& access) {
  return load_as(value, graph_[value].type.shape, access);
}

Emitter::Key Emitter::key(Value value, const Access& access) {
  if (std::exchange(known_scope_, code_.scope()) != code_.scope()) known_.clear();
  std::vector<std::pair<llvm::Value*, std::int64_t>> coordinates;
  for (const IndexId index : graph_[value].type.rows.list())
    coordinates.emplace_back(access.point.at(index).value, 0);
  for (const auto& [base, offset] : access.features) coordinates.emplace_back(base.value, offset);
  return {value, coordinates, access.axis, access.count};
}

Lanes Emitter::get(Value value, const Access& access) {
  if (const auto known = known_.find(key(value, access)); known != known_.end())
    return known->second;
  const Lanes lanes = graph_[value].stored || graph_[value].is_given() ? load(value, access)
                                                                       : compute(value, access);
  return known_[key(value, access)] = lanes;
}

void Emitter::put(Value value, const Access& access, Lanes lanes) {
  remember(value, access, lanes);
  if (!plan_.buffers.contains(value)) return;
  const Type& type = graph_[value].type;
  const auto [position, stride] = flatten(type.shape, access);
  code_.store(row_address(value, access.point) + position * byte_size(type.element),
              code_.spread(lanes, access.count), value, stride);
}

void Emitter::run(const LoopNest& nest, const Access& access) {
  for (const auto& [value, part] : nest.items) {
    const Node& node = graph_[value];
    if (part >= 0) {
      const int axis = node.as<op::Concat>()->axis;
      Access place = access;
      for (int before = 0; before < part; ++before)
        place.features[axis].offset += graph_[node.operands[before]].type.shape[axis];
      put(value, place, get(node.operands[part], access));
    } else if (!graph_.is_product(node)) {
      put(value, access, compute(value, access));
    }
  }
}

Int Emitter::group_list(IndexId token, std::size_t list_offset, Int number) {
  return code_.load_integer(
      once(offsetof(Frame, groups) + token * sizeof(Groups) + list_offset, true) + number * 4, 32);
}

Int Emitter::point_number(IndexId index, const Point& point) {
  return point.at(index) * extent(kBatch) + point.at(kBatch);
}

Access Emitter::at_number(const Access& access, IndexId index, Int number) {
  return access.at(index, number / extent(kBatch)).at(kBatch, number % extent(kBatch));
}

Int Emitter::checked_id(Value access, const Point& point, std::int64_t table_size) {
  const Int id = code_.from_id(get(graph_[access].operands[1], {point}));
  const Int inside = within(id, table_size);
  // Nothing that is made in this branch is remembered, so all that is known stays in scope.
  code_.when(inside ^ 1, [&] {
    code_.store_integer(once(offsetof(Frame, fault), true),
                        (id & 0xFFFFFFFFU) | (from_table(access, offsetof(Operand, value)) + 1)
                                                 << 32);
  });
  known_scope_ = code_.scope();
  return code_.select(inside, id, id.like(0));
}

Lanes Emitter::operand(const Node& node, int position, const Access& access) {
  const Value x = node.operands[position];
  return get(x, graph_[x].type.shape.empty() ? access.scalar() : access);
}

Lanes Emitter::gather(Value value, const Access& access) {
  const Value table = graph_[value].operands[0];
  const Type& type = graph_[table].type;
  const Int id = checked_id(value, access.point, type.shape[0]);
  if (const auto* pack = graph_[table].as<op::Pack>()) {
    if (pack->axis != 1 || type.element != Element::F32)
      throw UserError("rows can be gathered only from a matrix that is packed in f32 along axis 1");
    const std::int64_t panel = code_.target().f32_tile.panel;
    const Int offset = packed_offset(panel, type.shape[1], access.features[0].value(), id);
    return code_.load(base_address(table) + offset, type.element, access.count, table, panel);
  }
  Access entry = access;
  entry.features.insert(entry.features.begin(), {id});
  if (entry.axis >= 0) ++entry.axis;
  return load(table, entry);
}

Lanes Emitter::draw(Value value, const Access& access) {
  const Node& node = graph_[value];
  const auto& op = *node.as<op::Random>();
  Int state =
      random::absorb(once(offsetof(Frame, key), false), from_table(value, offsetof(Operand, site)));
  for (const IndexId index : (op.shared ? node.type.rows - Rows{kBatch} : node.type.rows).list()) {
    const Int at = access.point.at(index);
    state = random::absorb(state,
                           index == kBatch ? at + once(offsetof(Frame, first_example), false) : at);
  }
  const auto [position, stride] = flatten(node.type.shape, access);
  const Int bits = random::draw(code_.resize(state, 32), code_.resize(state >> 32, 32),
                                code_.ramp(position, stride, access.count));
  return code_.apply(Instruction::Mul, {code_.convert(code_.as_id(bits), Element::F32),
                                        code_.constant(random::kUnit)});
}

Lanes Emitter::carry(const Node& node, const Access& access) {
  const auto& op = *node.as<op::Carry>();
  const Int here = access.point.at(op.index);
  const Int before = here + (op.reverse ? 1 : -1);
  const Int exists = within(before, length(op.index, access.point));
  const Lanes initial = operand(node, 0, access);
  // `next` is stored, so no branch is needed to keep from computing it.
  Lanes next;
  code_.guarded(exists, [&] {
    next = operand(node, 1, access.at(op.index, code_.select(exists, before, here)));
  });
  return code_.select(exists, next, initial);
}

Lanes Emitter::compute(Value value, const Access& access) {
  const Node& node = graph_[value];
  const auto number = [&](Int integer) {
    return code_.convert(code_.as_id(integer), Element::F32);
  };
  const auto rules = Overloaded{
      [&](const op::Position& op) { return number(access.point.at(op.index)); },
      [&](const op::Length& op) { return number(length(op.index, access.point)); },
      [&](const op::Iota&) {
        return number(code_.ramp(access.features[0].value(), 1, access.count));
      },
      [&](const op::Random&) { return draw(value, access); },
      [&](const op::Map& op) {
        std::array<Lanes, 3> x;
        for (int i = 0; i < node.operands.size(); ++i) x[i] = operand(node, i, access);
        return elementwise(op.function).code(x.data());
      },
      [&](const op::Convert&) {
        return code_.convert(operand(node, 0, access), node.type.element);
      },
      [&](const op::Broadcast& op) { return operand(node, 0, access.relabelled(op.to, op.from)); },
      [&](const op::Reshape&) { return load_as(node.operands[0], node.type.shape, access); },
      [&](const op::Slice& op) {
        Access whole = access;
        whole.features[op.axis].offset += op.offset;
        return operand(node, 0, whole);
      },
      [&](const op::Gather&) { return gather(value, access); },
      [&](const op::Carry&) { return carry(node, access); },
      [&](const op::Last& op) {
        return operand(node, 0,
                       access.at(op.index, op.reverse ? code_.integer(0)
                                                      : length(op.index, access.point) - 1));
      },
      [&](const op::Rename& op) {
        Access renamed = access;
        for (const auto& [from, to] : op.pairs) renamed.point[from] = access.point.at(to);
        return operand(node, 0, renamed);
      },
      [&](const op::Share& op) {
        const Int group = group_list(op.token, offsetof(Groups, group_of),
                                     point_number(op.position, access.point));
        return code_.convert(operand(node, 0, at_number(access, op.token, group)), Element::F32);
      },
      [&](const op::Past& op) {
        return operand(node, 0,
                       access.at(*graph_.indices[op.prefix].parent, access.point.at(op.prefix)));
      },
      [](const auto&) -> Lanes {
        throw InternalError("a value that is not pointwise was not stored");
      }};
  return std::visit(rules, node.op);
}

}  // namespace heed::backend
