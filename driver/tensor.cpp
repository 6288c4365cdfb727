#include "driver/tensor.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <new>
#include <utility>

#include "ir/launch.h"
#include "toolkit/data/io/tensor.h"

namespace heed::runtime {
namespace {

const char* type_name(ir::Element element) { return element == ir::Element::I32 ? "I32" : "F32"; }

ir::Shape row_major(const ir::Shape& shape, std::int64_t stride) {
  ir::Shape strides(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

Tensor with_strides(Tensor tensor) {
  if (tensor.strides.empty())
    tensor.strides = row_major(tensor.shape, io::element_type(tensor.type).size);
  return tensor;
}

// Visits each element's address, in row-major order.
template <class Visit>
void walk(const Tensor& tensor, std::size_t axis, const std::byte* at, const Visit& visit) {
  if (axis == tensor.shape.size()) return visit(at);
  const bool innermost = axis + 1 == tensor.shape.size();
  const std::int64_t stride = tensor.strides[axis];
  for (std::int64_t i = tensor.shape[axis]; i > 0; --i, at += stride)
    innermost ? visit(at) : walk(tensor, axis + 1, at, visit);
}

template <class T, class Convert>
void copy(const Tensor& source, T* next, const Convert& convert) {
  const auto read = io::element_type(source.type).read;
  walk(source, 0, source.data,
       [&](const std::byte* at) { *next++ = convert(read(reinterpret_cast<const char*>(at))); });
}

// Only padding can be out of range, and it may hold anything.
std::int32_t to_id(double value) {
  return value >= 0 && value <= std::numeric_limits<std::int32_t>::max()
             ? static_cast<std::int32_t>(value)
             : 0;
}

bool is_usable(const Tensor& tensor, std::size_t features) {
  const ir::Shape dense = row_major(tensor.shape, 4);
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    const std::int64_t stride = tensor.strides[axis];
    const bool is_row = axis + features < dense.size();
    if (tensor.shape[axis] > 1 && (is_row ? stride % 4 != 0 : stride != dense[axis])) return false;
  }
  const bool in_vectors = tensor.device != nullptr && features == dense.size();
  return reinterpret_cast<std::uintptr_t>(tensor.data) % (in_vectors ? ir::gpu::kAlignment : 4) ==
         0;
}

}  // namespace

Tensor allocate(ir::Element element, const ir::Shape& shape) {
  static constexpr std::align_val_t kLine{64};
  const std::shared_ptr<void> owner(operator new(ir::element_count(shape) * 4, kLine),
                                    [](void* data) { operator delete(data, kLine); });
  return {type_name(element), shape, row_major(shape, 4), static_cast<std::byte*>(owner.get()),
          owner};
}

Tensor view_floats(float* values, const ir::Shape& shape) {
  return {"F32", shape, row_major(shape, 4), reinterpret_cast<std::byte*>(values)};
}

Tensor to_host(Tensor tensor) {
  const cuda::Device* device = std::exchange(tensor.device, nullptr);
  if (device == nullptr || ir::element_count(tensor.shape) == 0) return tensor;
  tensor = with_strides(std::move(tensor));
  Reach reach{0, io::element_type(tensor.type).size};
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
    reach.extend(tensor.shape[axis], tensor.strides[axis]);
  const Tensor copied = allocate(ir::Element::F32, {ir::ceil_div(reach.bytes(), 4)});
  device->download(copied.data, tensor.data + reach.low, reach.bytes());
  device->wait();
  tensor.data = copied.data - reach.low;
  tensor.owner = copied.owner;
  return tensor;
}

Tensor conform(Tensor tensor, ir::Element element, std::size_t features) {
  tensor = with_strides(std::move(tensor));
  const bool same_type = tensor.type == type_name(element);
  if (same_type && is_usable(tensor, features)) return tensor;
  tensor = to_host(std::move(tensor));

  // A row that is only repeated, as in the gradient of a sum, is copied once.
  const ir::Shape whole = tensor.shape;
  for (std::size_t axis = 0; axis + features < whole.size(); ++axis) {
    if (tensor.strides[axis] == 0) tensor.shape[axis] = 1;
  }
  Tensor copied = allocate(element, tensor.shape);
  if (same_type) {
    std::byte* next = copied.data;
    walk(tensor, 0, tensor.data, [&](const std::byte* at) {
      std::memcpy(next, at, 4);
      next += 4;
    });
  } else if (element == ir::Element::I32) {
    copy(tensor, reinterpret_cast<std::int32_t*>(copied.data), to_id);
  } else {
    copy(tensor, reinterpret_cast<float*>(copied.data),
         [](double value) { return static_cast<float>(value); });
  }
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (std::exchange(copied.shape[axis], whole[axis]) != whole[axis]) copied.strides[axis] = 0;
  }
  return copied;
}

io::TensorFile to_file(const Tensors& tensors) {
  io::TensorFile file;
  for (const auto& [name, tensor] : tensors) {
    const Tensor dense = conform(to_host(tensor), ir::Element::F32, tensor.shape.size());
    io::Tensor& entry = file.tensors[name] =
        io::view_floats(reinterpret_cast<const float*>(dense.data), dense.shape);
    entry.owner = dense.owner;
  }
  return file;
}

Array to_array(const Tensor& tensor) {
  Array array{tensor.shape, std::vector<double>(ir::element_count(tensor.shape))};
  copy(with_strides(to_host(tensor)), array.values.data(), std::identity());
  return array;
}

}  // namespace heed::runtime
