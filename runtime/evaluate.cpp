// Runs a program once on plain arrays, copying them into and out of its buffers.
#include <cstring>

#include "ir/compiled.h"
#include "runtime/executable.h"

namespace heed::runtime {
namespace {

using namespace ir;

// Calls `visit(row, offset in the array)` for each row of a value that is not padding.
template <class Visit>
void for_each_row(const Graph& graph, const BatchShape& batch, const Type& type,
                  const Shape& array_shape, const View& view, Point point, Rows fixed,
                  const Visit& visit) {
  for_each_point(graph, batch, type.rows - fixed, std::move(point), [&](const Point& at) {
    for (const IndexId index : fixed.list()) {
      if (at[index] >= extent(graph, batch, index, at)) return;
    }
    std::byte* row = view.data;
    auto stride = view.strides.begin();
    for (const IndexId index : array_order(type.rows)) row += at[index] * *stride++;
    visit(row, array_offset(array_shape, type, at));
  });
}

void write(Element element, const double* values, std::int64_t count, std::byte* row) {
  for (std::int64_t i = 0; i < count; ++i, row += 4) {
    const auto id = element == Element::I32 ? static_cast<std::int32_t>(values[i]) : 0;
    const auto real = static_cast<float>(values[i]);
    std::memcpy(row, element == Element::I32 ? static_cast<const void*>(&id) : &real, 4);
  }
}

void read(Element element, const std::byte* row, std::int64_t count, double* values) {
  if (element == Element::I32) {
    std::copy_n(reinterpret_cast<const std::int32_t*>(row), count, values);
  } else {
    std::copy_n(reinterpret_cast<const float*>(row), count, values);
  }
}

}  // namespace

Arrays evaluate(const std::shared_ptr<const Compiled>& compiled, const Feed& feed,
                ThreadPool& pool) {
  Executable executable(compiled, pool);
  return evaluate(*compiled, executable, feed);
}

Arrays evaluate(const Compiled& compiled, Executable& executable, const Feed& feed) {
  const Graph& graph = compiled.plan.graph;
  const Point origin(graph.indices.size());
  executable.resize(feed.batch);
  // A result that depends on padding, or on anything else unwritten, then shows as NaN.
  executable.poison();

  std::vector<std::vector<std::byte>> dense;
  const auto place = [&](Side side, const std::string& name, Value value, const Shape& shape) {
    if (compiled.plan.buffers.at(value).space != Buffer::Space::External)
      return executable.view(side, name);
    View view{dense.emplace_back(element_count(shape) * 4, std::byte{0xFF}).data()};
    for (int axis = 1; axis <= graph[value].type.rows.size(); ++axis)
      view.strides.push_back(element_count({shape.begin() + axis, shape.end()}) * 4);
    executable.bind(side, name, view);
    return view;
  };
  const auto supply = [&](bool late) {
    for (Value value = 0; value < graph.size(); ++value) {
      const Node& node = graph[value];
      if (!node.is<op::Input, op::Parameter>() || node.is_late() != late) continue;
      const std::string& name =
          node.is<op::Input>() ? node.as<op::Input>()->name : node.as<op::Parameter>()->name;
      const Array& array = fed(feed, name);
      for_each_row(
          graph, feed.batch, node.type, array.shape, place(Side::Input, name, value, array.shape),
          origin, {}, [&](std::byte* row, std::int64_t at) {
            write(node.type.element, &array.values[at], element_count(node.type.shape), row);
          });
    }
  };

  Arrays results;
  std::map<std::string, View> views;
  for (const Output& output : graph.outputs) {
    const Array& array = results[output.name] = zeros(graph, feed.batch, graph[output.value].type);
    views[output.name] = place(Side::Output, output.name, output.value, array.shape);
  }
  const Rows stepped = graph.stepped ? Rows{*graph.stepped} : Rows{};
  const auto collect = [&](const Point& point, Rows fixed) {
    for (const Output& output : graph.outputs) {
      const Type& type = graph[output.value].type;
      if ((type.rows & stepped) != fixed) continue;
      Array& array = results[output.name];
      for_each_row(graph, feed.batch, type, array.shape, views[output.name], point, fixed,
                   [&](const std::byte* row, std::int64_t at) {
                     read(type.element, row, element_count(type.shape), &array.values[at]);
                   });
    }
  };

  supply(false);
  executable.prepare();
  executable.run(feed.key);
  supply(true);
  executable.resume();
  collect(origin, {});
  if (const auto step = graph.stepped) {
    for (Point point = origin; point[*step] < feed.batch.longest(graph.indices[*step].length);
         ++point[*step]) {
      executable.step(point[*step]);
      collect(point, stepped);
    }
  }
  return results;
}

}  // namespace heed::runtime
