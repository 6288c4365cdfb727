// A tensor as files store it, and its conversion to and from the runtime's arrays.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ir/type.h"
#include "runtime/inputs.h"

namespace heed::io {

// Row-major and little-endian.
struct Tensor {
  std::string type = "F32";  // By its safetensors name.
  ir::Shape shape;
  std::string_view bytes;
  std::shared_ptr<const void> owner;  // Of the bytes; null if the caller keeps them alive.
};

struct ElementType {
  std::string_view name;
  std::string_view numpy;  // Empty if NumPy lacks it.
  std::int64_t size = 0;
  double (*read)(const char* bytes) = nullptr;
};

std::span<const ElementType> element_types();
// Throws UserError if there is none of that name.
const ElementType& element_type(const std::string& name);

bool is_readable(const Tensor& tensor);
// Throws UserError if the type is unknown, or the shape does not account for the bytes.
void check(const Tensor& tensor);

runtime::Array to_array(const Tensor& tensor);
void copy_floats(const Tensor& tensor, float* destination);

// As F32.
Tensor to_tensor(const runtime::Array& array);
Tensor view_floats(const float* values, const ir::Shape& shape);

// "[2, 3]"
std::string describe(const ir::Shape& shape);

}  // namespace heed::io
