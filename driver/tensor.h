// Arrays that belong to the caller, in any type and layout, and how compiled code comes to see
// them.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "runtime/cuda/device.h"
#include "runtime/executable.h"
#include "toolkit/data/io/safetensors.h"

namespace heed::runtime {

struct Tensor {
  std::string type = "F32";  // One of io::element_types.
  ir::Shape shape;
  ir::Shape strides;  // In bytes; empty for row-major.
  std::byte* data = nullptr;
  std::shared_ptr<const void> owner;     // Of the data; null if the caller keeps it alive.
  const cuda::Device* device = nullptr;  // Null in main memory.
};

using Tensors = std::map<std::string, Tensor>;

// Row-major, and not initialised.
using Allocator = std::function<Tensor(ir::Element, const ir::Shape&)>;
Tensor allocate(ir::Element element, const ir::Shape& shape);
Tensor view_floats(float* values, const ir::Shape& shape);

// The tensor itself if it is in main memory, and otherwise a copy there.
Tensor to_host(Tensor tensor);

// The tensor itself if it holds `element` and its last `features` axes are dense, and otherwise a
// copy in main memory that does. Either way it has strides. Throws UserError for an unknown type.
Tensor conform(Tensor tensor, ir::Element element, std::size_t features);

// As F32. It holds views where it can.
io::TensorFile to_file(const Tensors& tensors);
Array to_array(const Tensor& tensor);

}  // namespace heed::runtime
