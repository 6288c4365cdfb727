#include "driver/outputs.h"

#include <fmt/core.h>
#include <algorithm>
#include <cstring>
#include "runtime/memory.h"

namespace heed::driver {
namespace {

runtime::Tensor zeroed(runtime::Tensor tensor) {
  const std::size_t bytes = tensor.bytes();
  if (tensor.device != nullptr) {
    tensor.device->fill(tensor.data, std::byte{0}, bytes);
  } else {
    std::memset(tensor.data, 0, bytes);
  }
  return tensor;
}

// Outputs are as long as the inputs are, though no example may be.
std::int64_t padded_length(int length, const Arguments& arguments,
                           const frontend::Interface& interface) {
  std::int64_t padded = 0;
  for (const frontend::Input& input : interface.inputs) {
    for (std::size_t axis = 0; axis < input.lengths.size(); ++axis) {
      if (input.lengths[axis] == length)
        padded = std::max(padded, arguments.tensors.at(input.name).shape[1 + axis]);
    }
  }
  return padded;
}

}  // namespace

runtime::Tensor make_output(const ir::Graph& graph, const ir::Output& output,
                            const Arguments& arguments, const frontend::Interface& interface,
                            const Allocator& allocator) {
  const ir::Type& type = graph[output.value].type;
  const runtime::BatchShape& batch = arguments.batch;
  const bool of_input = output.port.role == ir::Port::Role::Input;
  ir::Shape shape;
  bool padded = false;
  for (const ir::IndexId id : runtime::array_order(type.rows)) {
    const ir::Index& index = graph.indices[id];
    shape.push_back(id == ir::kBatch ? batch.size
                    : of_input       ? arguments.tensors.at(output.port.name).shape[shape.size()]
                                     : padded_length(index.length, arguments, interface));
    padded |= id != ir::kBatch &&
              (index.parent || std::ranges::min(batch.lengths[index.length]) < shape.back());
  }
  shape.insert(shape.end(), type.shape.begin(), type.shape.end());
  double bytes = 4;
  for (const std::int64_t size : shape) bytes *= static_cast<double>(size);
  if (bytes > 1 << 30 && bytes > runtime::usable_bytes()) {
    throw UserError(fmt::format("`{}` would be {}, which is {:.1f} GiB, and does not fit in memory",
                                output.port.text(), runtime::describe(shape),
                                bytes / runtime::kGibibyte));
  }
  const runtime::Tensor made = allocator(runtime::dtype_of(type.element), shape);
  return padded ? zeroed(made) : made;
}

runtime::Tensor pad_like_inputs(const runtime::Tensor& values, const ir::Graph& graph,
                                const ir::Output& output, const Arguments& arguments,
                                const frontend::Interface& interface) {
  runtime::Tensor whole =
      make_output(graph, output, arguments, interface, [](runtime::DType, const ir::Shape& shape) {
        return runtime::allocate(runtime::DType::F64, shape);
      });
  copy(values, whole.corner(values.shape));
  return whole;
}

runtime::Tensor as_given(const runtime::Tensor& tensor, const ir::Type& type,
                         const Arguments& arguments) {
  return arguments.batched || type.rows.empty() ? tensor : tensor.at(0);
}

}  // namespace heed::driver
