// The types of element that a tensor may have: those of files and of callers' arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include "ir/type.h"

namespace heed::runtime {

// Other stands for a type in a file that Heed cannot read.
enum class DType : std::uint8_t {
  F32,
  F64,
  F16,
  BF16,
  I64,
  I32,
  I16,
  I8,
  U64,
  U32,
  U16,
  U8,
  Bool,
  Other
};

struct DTypeInfo {
  std::string_view name;   // As safetensors has it.
  std::string_view numpy;  // Empty if NumPy lacks it.
  std::int64_t size = 0;
  double (*read)(const std::byte* element) = nullptr;
};

// Not for Other.
const DTypeInfo& info(DType type);
// By one of its names; Other if there is none.
DType find_dtype(std::string_view name, std::string_view DTypeInfo::* kind = &DTypeInfo::name);

// Of a program's input or output.
inline DType dtype_of(ir::Element element) {
  return element == ir::Element::I32 ? DType::I32 : DType::F32;
}

}  // namespace heed::runtime
