// The row-program generator. Attention is such a program too: its scores and weights live in the
// thread's scratch memory, and the wide value inside the score only ever in registers.
#include <algorithm>

#include "backend/generators.h"

namespace heed::backend {
namespace {

using namespace ir;

// Less work than this, in elements, is not worth a task.
constexpr std::int64_t kTaskElements = 4096;
constexpr std::int64_t kMaxShares = 128;
// A guess that only affects the size of tasks.
constexpr std::int64_t kTypicalLength = 16;

// For one point of the kernel's rows.
std::int64_t estimate_work(const Graph& graph, const Kernel& kernel, const LoopNest& nest) {
  const Node& node = graph[nest.items[0].value];
  std::int64_t work = element_count(nest_shape(graph, nest));
  Rows rows = node.type.rows;
  if (is_reduction(graph, nest)) {
    for (const Value operand : node.operands) {
      work = std::max(work, element_count(graph[operand].type.shape));
      rows |= graph[operand].type.rows;
    }
  }
  for (int looped = std::min((rows - kernel.region.rows - kernel.bound).size(), 3); looped > 0;
       --looped)
    work *= kTypicalLength;
  return work;
}

// With no rows to share out, each task takes its share of every loop nest's first axis.
void share_features(Emitter& e, std::int64_t work) {
  const Graph& graph = e.graph();
  const auto unit = [&](const LoopNest& nest) {
    if (is_reduction(graph, nest)) return reduction_width(e, nest.items[0].value);
    return nest_shape(graph, nest).size() == 1 ? e.code().target().lanes : 1;
  };
  const auto units = [&](const LoopNest& nest) {
    const Shape& shape = nest_shape(graph, nest);
    return shape.empty() ? 1 : ir::ceil_div(shape[0], unit(nest));
  };
  const std::int64_t most = units(std::ranges::max(e.kernel().nests, {}, units));
  const std::int64_t tasks =
      std::clamp<std::int64_t>(work / kTaskElements, 1, std::min(most, kMaxShares));
  for (const LoopNest& nest : e.kernel().nests) {
    const auto edge = [&](Int task) { return task * units(nest) / tasks * unit(nest); };
    emit_nest(e, nest, {},
              tasks == 1 ? std::nullopt : std::optional(Range{edge(e.task()), edge(e.task() + 1)}));
  }
  e.set_grid({.columns = tasks});
}

// Takes a few rows through each loop nest together. A contraction along a sequence does so a window
// at a time, which stays in the L1 cache for all of them.
void take_rows_together(Emitter& e) {
  constexpr std::int64_t kTogether = 8;
  constexpr std::int64_t kWindow = 32;
  const Kernel& kernel = e.kernel();
  Code& code = e.code();
  e.set_grid(
      {.rows = kernel.region.rows, .by_example = true, .block = kTogether, .unit = kTogether});
  const Range own = e.own_points();
  const auto for_own_rows = [&](const std::function<void(const Point&)>& body) {
    code.repeat(own.begin, own.end, 1, [&](Int number) {
      e.set_whole_row(number - own.begin);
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
    code.repeat(code.integer(0), e.extent(index), kWindow, [&](Int first) {
      e.set_window(Window{index, {first, first + kWindow}});
      for_own_rows([&](const Point& point) {
        code.when(first < e.length(index, point), [&] { emit_nest(e, nest, point); });
      });
    });
    e.set_window({});
  }
}

}  // namespace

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
  const Rows rows = kernel.region.rows;
  std::int64_t work = 0;
  for (const LoopNest& nest : kernel.nests) work += estimate_work(e.graph(), kernel, nest);
  if (rows.empty()) return share_features(e, work);
  if (std::ranges::any_of(kernel.writes, [&](Value value) { return e.buffer(value).whole_rows; }))
    return take_rows_together(e);

  // Rows go in memory order, unless those of one example all read the same other rows.
  const std::int64_t block = std::clamp<std::int64_t>(kTaskElements / work, 1, 256);
  // Half blocks give 16 threads a task each in a loop over 64 rows of 512 features.
  e.set_grid({.rows = rows,
              .by_example = reads_other_rows(e.graph(), kernel),
              .block = block,
              .unit = ir::ceil_div(block, 2)});
  const auto [begin, end] = e.own_points();
  e.code().repeat(begin, end, 1, [&](Int number) {
    const Point point = e.point(number);
    e.pad_rows(point);
    for (const LoopNest& nest : kernel.nests) emit_nest(e, nest, point);
  });
}

}  // namespace heed::backend
