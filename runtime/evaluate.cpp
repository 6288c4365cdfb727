// Runs a program once, in the way that the interpreter does, so that the two can be compared.
#include <algorithm>
#include "runtime/executable.h"

namespace heed::runtime {
namespace {

using namespace ir;

// Copies the rows of a value that are not padding, at this point of the rows `fixed`.
void read_rows(const Graph& graph, const BatchShape& batch, const Type& type, const View& view,
               const Point& point, Rows fixed, const Tensor& result) {
  const std::int64_t count = element_count(type.shape);
  for_each_point(graph, batch, type.rows - fixed, point, [&](const Point& at) {
    for (const IndexId index : fixed.list()) {
      if (at[index] >= extent(graph, batch, index, at)) return;
    }
    std::byte* row = view.data;
    auto stride = view.strides.begin();
    for (const IndexId index : array_order(type.rows)) row += at[index] * *stride++;
    double* values = &result.doubles()[array_offset(result.shape, type, at)];
    if (type.element == Element::I32) {
      std::copy_n(reinterpret_cast<const std::int32_t*>(row), count, values);
    } else {
      std::copy_n(reinterpret_cast<const float*>(row), count, values);
    }
  });
}

}  // namespace

Tensors evaluate(const Program& program, const Inputs& inputs, ThreadPool& pool) {
  Executable executable(program, pool);
  return evaluate(executable, inputs);
}

Tensors evaluate(Executable& executable, const Inputs& inputs) {
  const Graph& graph = executable.graph();
  const BatchShape& batch = inputs.batch;
  executable.use(std::make_shared<WeightStore>(inputs.tensors));
  executable.resize(batch);
  // A result that depends on padding, or on anything else unwritten, then shows as NaN.
  executable.poison();
  executable.write(inputs);

  Tensors results;
  std::vector<Tensor> bound;
  for (const Output& output : graph.outputs) {
    const Type& type = graph[output.value].type;
    const Shape shape = padded_shape(graph, batch, type);
    results[output.port.text()] = zeros(DType::F64, shape);
    const PortHandle port = executable.port(output.port);
    const bool own = executable.must_bind(port);
    const Tensor& tensor =
        bound.emplace_back(own ? allocate(dtype_of(type.element), shape) : Tensor{});
    if (!own) continue;
    std::fill_n(tensor.data, tensor.bytes(), std::byte{0xFF});
    executable.bind(port, tensor.view(type.shape.size()));
  }

  const Rows stepped = graph.stepped ? Rows{*graph.stepped} : Rows{};
  const auto collect = [&](const Point& point, Rows fixed) {
    for (const Output& output : graph.outputs) {
      const Type& type = graph[output.value].type;
      if ((type.rows & stepped) == fixed)
        read_rows(graph, batch, type, executable.view(executable.port(output.port)), point, fixed,
                  results[output.port.text()]);
    }
  };
  executable.run(inputs.key);
  executable.backward(inputs);
  Point point(graph.indices.size());
  collect(point, {});
  if (const auto step = graph.stepped) {
    for (; point[*step] < batch.longest(graph.indices[*step].length); ++point[*step]) {
      executable.step(point[*step]);
      collect(point, stepped);
    }
  }
  return results;
}

}  // namespace heed::runtime
