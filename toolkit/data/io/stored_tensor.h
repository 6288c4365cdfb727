// What the readers of tensor files share.
#pragma once

#include <fmt/core.h>
#include <string_view>
#include "runtime/tensor.h"

namespace heed::io {

// Over the bytes, which the caller keeps alive. Throws UserError unless the shape accounts for
// them.
inline runtime::Tensor tensor_in(std::string_view bytes, runtime::DType type,
                                 const ir::Shape& shape) {
  std::int64_t needed = info(type).size;
  bool valid = true;
  for (const std::int64_t size : shape)
    valid = valid && size >= 0 && !__builtin_mul_overflow(needed, size, &needed);
  if (!valid || needed != bytes.size()) {
    throw UserError(fmt::format("{} bytes do not make {} values of shape {}", bytes.size(),
                                info(type).name, runtime::describe(shape)));
  }
  return {type, shape, {}, const_cast<std::byte*>(std::as_bytes(std::span(bytes)).data())};
}

}  // namespace heed::io
