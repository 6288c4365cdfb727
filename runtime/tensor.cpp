#include "runtime/tensor.h"

#include <fmt/format.h>
#include <algorithm>
#include <cstring>
#include <limits>
#include <new>
#include <utility>
#include "ir/launch.h"

namespace heed::runtime {
namespace {

ir::Shape row_major(const ir::Shape& shape, std::int64_t stride) {
  ir::Shape strides(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

Tensor with_strides(Tensor tensor) {
  if (tensor.strides.empty()) tensor.strides = row_major(tensor.shape, info(tensor.type).size);
  return tensor;
}

bool has_dense_features(const Tensor& tensor, std::size_t features) {
  if (tensor.strides.empty()) return true;
  const std::int64_t size = info(tensor.type).size;
  const ir::Shape dense = row_major(tensor.shape, size);
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    const std::int64_t stride = tensor.strides[axis];
    const bool is_row = axis + features < dense.size();
    if (tensor.shape[axis] > 1 && (is_row ? stride % size != 0 : stride != dense[axis]))
      return false;
  }
  return true;
}

// Only padding can be out of range, and it may hold anything.
std::int32_t to_id(double value) {
  return value >= 0 && value <= std::numeric_limits<std::int32_t>::max()
             ? static_cast<std::int32_t>(value)
             : 0;
}

// Both tensors have strides, and `source` and `place` are where their axes from `axis` on start.
void copy_from(const Tensor& from, const Tensor& to, std::size_t axis, const std::byte* source,
               std::byte* place) {
  const bool scalar = axis == from.shape.size();
  const std::int64_t count = scalar ? 1 : from.shape[axis];
  const std::int64_t from_step = scalar ? 0 : from.strides[axis];
  const std::int64_t to_step = scalar ? 0 : to.strides[axis];
  const auto each = [&](const auto& visit) {
    for (std::int64_t i = 0; i < count; ++i) visit(source + i * from_step, place + i * to_step);
  };
  const auto convert = [&, read = info(from.type).read](const auto& cast) {
    each([&](const std::byte* in, std::byte* out) {
      const auto value = cast(read(in));
      std::memcpy(out, &value, sizeof value);
    });
  };
  const std::int64_t size = info(to.type).size;
  if (axis + 1 < from.shape.size()) {
    each([&](const std::byte* in, std::byte* out) { copy_from(from, to, axis + 1, in, out); });
  } else if (from.type == to.type && from_step == size && to_step == size) {
    std::memcpy(place, source, count * size);
  } else if (from.type == to.type) {
    each([&](const std::byte* in, std::byte* out) { std::memcpy(out, in, size); });
  } else if (to.type == DType::I32) {
    convert(to_id);
  } else if (to.type == DType::F32) {
    convert([](double value) { return static_cast<float>(value); });
  } else {
    convert([](double value) { return value; });
  }
}

}  // namespace

bool Tensor::is_row_major() const { return has_dense_features(*this, shape.size()); }

View Tensor::view(std::size_t features) const {
  View view{data, {}, device != nullptr};
  if (features == shape.size()) return view;
  view.strides = with_strides(*this).strides;
  view.strides.resize(shape.size() - features);
  return view;
}

Tensor Tensor::slice(std::size_t axis, std::int64_t first, std::int64_t count) const {
  Tensor part = with_strides(*this);
  part.data += first * part.strides[axis];
  part.shape[axis] = count;
  return part;
}

Tensor Tensor::corner(const ir::Shape& part) const {
  Tensor tensor = with_strides(*this);
  tensor.shape = part;
  return tensor;
}

Tensor Tensor::at(std::int64_t position) const {
  Tensor part = slice(0, position, 1);
  part.shape.erase(part.shape.begin());
  part.strides.erase(part.strides.begin());
  return part;
}

Tensor Tensor::with_batch() const {
  Tensor whole = with_strides(*this);
  whole.shape.insert(whole.shape.begin(), 1);
  whole.strides.insert(whole.strides.begin(), 0);
  return whole;
}

Tensor allocate(DType type, const ir::Shape& shape) {
  static constexpr std::align_val_t kLine{64};
  Tensor tensor{type, shape};
  const std::shared_ptr<void> memory(operator new(tensor.bytes(), kLine),
                                     [](void* data) { operator delete(data, kLine); });
  tensor.data = static_cast<std::byte*>(memory.get());
  tensor.owner = memory;
  return tensor;
}

Tensor zeros(DType type, const ir::Shape& shape) {
  Tensor tensor = allocate(type, shape);
  std::memset(tensor.data, 0, tensor.bytes());
  return tensor;
}

Tensor make_tensor(const ir::Shape& shape, const std::vector<double>& values) {
  Tensor tensor = allocate(DType::F64, shape);
  require(tensor.size() == values.size(), "a shape accounts for its values");
  std::ranges::copy(values, tensor.doubles().begin());
  return tensor;
}

void copy(const Tensor& from, const Tensor& to) {
  require(from.shape == to.shape && to.device == nullptr && to.file == nullptr &&
              (to.type == DType::F32 || to.type == DType::F64 || to.type == DType::I32),
          "a tensor is copied into one that can hold it");
  if (from.size() == 0 || (from.data == to.data && from.device == nullptr)) return;
  if (from.file != nullptr) from.file->require_unchanged();
  const Tensor source = with_strides(to_host(from));
  copy_from(source, with_strides(to), 0, source.data, to.data);
  if (from.file != nullptr) from.file->release_pages();
}

Tensor clone(const Tensor& tensor, DType type) {
  Tensor made = allocate(type, tensor.shape);
  copy(tensor, made);
  return made;
}

std::vector<double> to_doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  copy(tensor, {DType::F64, tensor.shape, {}, reinterpret_cast<std::byte*>(values.data())});
  return values;
}

Tensor to_host(Tensor tensor) {
  const Device* device = std::exchange(tensor.device, nullptr);
  if (device == nullptr || tensor.size() == 0) return tensor;
  tensor = with_strides(std::move(tensor));
  Reach reach{0, info(tensor.type).size};
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
    reach.extend(tensor.shape[axis], tensor.strides[axis]);
  const Tensor copied = allocate(DType::U8, {reach.bytes()});
  device->download(copied.data, tensor.data + reach.low, reach.bytes());
  device->wait();
  tensor.data = copied.data - reach.low;
  tensor.owner = copied.owner;
  return tensor;
}

Tensor conform(Tensor tensor, DType type, std::size_t features) {
  const bool in_vectors = tensor.device != nullptr && features == tensor.shape.size();
  const std::int64_t alignment = in_vectors ? ir::gpu::kAlignment : info(type).size;
  if (tensor.type == type && has_dense_features(tensor, features) &&
      reinterpret_cast<std::uintptr_t>(tensor.data) % alignment == 0)
    return tensor;
  // A row that is only repeated, as in the gradient of a sum, is copied once.
  tensor = with_strides(std::move(tensor));
  const ir::Shape whole = tensor.shape;
  for (std::size_t axis = 0; axis + features < whole.size(); ++axis) {
    if (tensor.strides[axis] == 0) tensor.shape[axis] = 1;
  }
  Tensor copied = with_strides(clone(tensor, type));
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (std::exchange(copied.shape[axis], whole[axis]) != whole[axis]) copied.strides[axis] = 0;
  }
  return copied;
}

Tensor dense(const Tensor& tensor, DType type) {
  return conform(to_host(tensor), type, tensor.shape.size());
}

std::string describe(const ir::Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace heed::runtime
