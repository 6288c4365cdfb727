// The row-program generator, which takes each point through all of a kernel's loop nests. In
// attention, the scores and weights live in the thread's scratch memory, and the vector inside a
// score, such as tanh(query + key), only in registers.
#include <algorithm>

#include "backend/generators.h"

namespace heed::backend {

using namespace ir;

// With no rows to share out, each task takes its share of every loop nest's first axis.
void generate_features(Emitter& e) {
  const Graph& graph = e.graph();
  const auto unit = [&](const LoopNest& nest) {
    if (is_reduction(graph, nest)) return reduction_width(e, nest.items[0].value);
    return nest_shape(graph, nest).size() == 1 ? e.code().target().lanes : 1;
  };
  const auto units = [&](const LoopNest& nest) {
    const Shape& shape = nest_shape(graph, nest);
    return shape.empty() ? 1 : ir::ceil_div(shape[0], unit(nest));
  };
  const std::int64_t tasks = e.schedule().grid.columns;
  for (const LoopNest& nest : e.kernel().nests) {
    const auto edge = [&](Int task) { return task * units(nest) / tasks * unit(nest); };
    emit_nest(e, nest, {},
              tasks == 1 ? std::nullopt : std::optional(Range{edge(e.task()), edge(e.task() + 1)}));
  }
}

// Takes a few rows through each loop nest together. A contraction along a sequence reads it a
// window at a time, so that the window stays in the L1 cache while all of those rows use it.
void generate_row_groups(Emitter& e) {
  const std::int64_t window = e.schedule().window;
  const Kernel& kernel = e.kernel();
  Code& code = e.code();
  const Range own = e.own_points();
  const auto for_own_rows = [&](const std::function<void(const Point&)>& body) {
    code.repeat(own.begin, own.end, 1, [&](Int number) {
      e.set_own_point(number - own.begin);
      body(e.point(number));
    });
  };
  for_own_rows([&](const Point& point) { e.pad_rows(point); });
  for (const LoopNest& nest : kernel.nests) {
    const Node& node = e.graph()[nest.items[0].value];
    const auto* dot = node.as<op::Dot>();
    const Rows along =
        dot != nullptr ? (node.type.rows | dot->over) - kernel.region.rows - kernel.bound : Rows{};
    if (along.size() != 1) {
      for_own_rows([&](const Point& point) { emit_nest(e, nest, point); });
      continue;
    }
    const IndexId index = along.list()[0];
    code.repeat(code.integer(0), e.extent(index), window, [&](Int first) {
      e.set_window(Window{index, {first, first + window}});
      for_own_rows([&](const Point& point) {
        code.when(first < e.length(index, point), [&] { emit_nest(e, nest, point); });
      });
    });
    e.set_window({});
  }
}

void emit_nest(Emitter& e, const LoopNest& nest, const Point& point,
               const std::optional<Range>& range) {
  const Graph& graph = e.graph();
  const Node& first = graph[nest.items[0].value];
  Rows looped = first.type.rows - e.kernel().region.rows - e.kernel().bound;
  // A softmax loops over its own index.
  if (first.is<op::Softmax, op::SoftmaxGrad>()) looped = {};
  e.for_rows(looped, point, [&](const Point& row) {
    if (is_reduction(graph, nest)) return emit_reduction(e, nest.items[0].value, row, range);
    const Shape& shape = nest_shape(graph, nest);
    e.for_features(row, shape, static_cast<int>(shape.size()) - 1, e.code().target().lanes, range,
                   [&](const Access& access) { e.run(nest, access); });
  });
}

void generate_rows(Emitter& e) {
  const Kernel& kernel = e.kernel();
  const auto [begin, end] = e.own_points();
  e.code().repeat(begin, end, 1, [&](Int number) {
    const Point point = e.point(number);
    e.pad_rows(point);
    for (const LoopNest& nest : kernel.nests) emit_nest(e, nest, point);
  });
}

}  // namespace heed::backend
