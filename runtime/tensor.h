// The one array type, whether it is a caller's, a file's, a weight or the interpreter's; and the
// view that kernels have of it.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>
#include "ir/error.h"
#include "runtime/device.h"
#include "runtime/dtype.h"
#include "runtime/mapped_file.h"

namespace heed::runtime {

// A tensor as kernels address it: rows of dense features, which are float, or std::int32_t for ids.
struct View {
  std::byte* data = nullptr;
  std::vector<std::int64_t> strides;  // In bytes: the batch, then the other rows, ascending.
  bool on_device = false;             // In the memory of the GPU that runs the program.

  // The features of one row: at<T>({example, position}).
  template <class T>
  T* at(std::initializer_list<std::int64_t> coordinates) const {
    std::byte* row = data;
    auto stride = strides.begin();
    for (const std::int64_t coordinate : coordinates) row += coordinate * *stride++;
    return reinterpret_cast<T*>(row);
  }
};

// The bytes about its first element that an array takes up. Strides may be negative.
struct Reach {
  std::int64_t low = 0;
  std::int64_t high = 0;  // To begin with, those of one element or row.

  void extend(std::int64_t count, std::int64_t stride) {
    (stride < 0 ? low : high) += (count - 1) * stride;
  }
  std::int64_t bytes() const { return high - low; }
};

// Copies of a Tensor share its elements; `clone` makes new ones.
struct Tensor {
  DType type = DType::F32;
  ir::Shape shape;
  ir::Shape strides;  // In bytes; empty for row-major.
  std::byte* data = nullptr;
  std::shared_ptr<const void> owner;  // Of the data; null if the caller keeps it alive.
  const Device* device = nullptr;     // Null in main memory.
  const MappedFile* file = nullptr;   // If the data lie in one. They are then read-only.

  std::int64_t size() const { return ir::element_count(shape); }
  std::int64_t bytes() const { return size() * info(type).size; }
  bool is_row_major() const;

  // The elements of a row-major tensor of that type, in main memory.
  std::span<float> floats() const { return elements<float>(DType::F32); }
  std::span<double> doubles() const { return elements<double>(DType::F64); }

  // Its last `features` axes must be dense: see `conform`.
  View view(std::size_t features) const;
  // `count` positions from `first` on, along one axis.
  Tensor slice(std::size_t axis, std::int64_t first, std::int64_t count) const;
  // Its first positions along every axis, as many as `part` says.
  Tensor corner(const ir::Shape& part) const;
  // One position of the first axis, without that axis.
  Tensor at(std::int64_t position) const;
  // With a first axis of size 1.
  Tensor with_batch() const;

 private:
  template <class T>
  std::span<T> elements(DType wanted) const {
    require(type == wanted && device == nullptr && is_row_major(),
            "a tensor is read as what it is");
    return {reinterpret_cast<T*>(data), static_cast<std::size_t>(size())};
  }
};
using Tensors = std::map<std::string, Tensor>;

// Row-major, in main memory. The first is not initialised.
Tensor allocate(DType type, const ir::Shape& shape);
Tensor zeros(DType type, const ir::Shape& shape);
// In F64.
Tensor make_tensor(const ir::Shape& shape, const std::vector<double>& values);

// `to` has the same shape, lies in main memory, and is F32, F64 or I32.
void copy(const Tensor& from, const Tensor& to);
// Row-major, in main memory.
Tensor clone(const Tensor& tensor, DType type);
std::vector<double> to_doubles(const Tensor& tensor);

// The tensor itself if it is in main memory, and otherwise a copy there.
Tensor to_host(Tensor tensor);
// The tensor itself if it has this type and its last `features` axes are dense and aligned, and
// otherwise a copy in main memory that does.
Tensor conform(Tensor tensor, DType type, std::size_t features);
// The same for all its axes, and in main memory.
Tensor dense(const Tensor& tensor, DType type);

// "[2, 3]"
std::string describe(const ir::Shape& shape);

}  // namespace heed::runtime
