// Makes the tensors that a call returns.
#pragma once

#include <functional>
#include "driver/arguments.h"

namespace heed::driver {

// Row-major, and not initialised.
using Allocator = std::function<runtime::Tensor(runtime::DType, const ir::Shape&)>;

// For one of a batched graph's outputs. It is padded as the inputs are, with zeros. Throws
// UserError if it would not fit in memory.
runtime::Tensor make_output(const ir::Graph& graph, const ir::Output& output,
                            const Arguments& arguments, const frontend::Interface& interface,
                            const Allocator& allocator);

// The same for what the interpreter gave, which is padded only to the longest example.
runtime::Tensor pad_like_inputs(const runtime::Tensor& values, const ir::Graph& graph,
                                const ir::Output& output, const Arguments& arguments,
                                const frontend::Interface& interface);

// Without the batch axis, if the caller's inputs had none.
runtime::Tensor as_given(const runtime::Tensor& tensor, const ir::Type& type,
                         const Arguments& arguments);

}  // namespace heed::driver
