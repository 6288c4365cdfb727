// Reads NumPy's .npy format.
#pragma once

#include "runtime/tensor.h"
#include "toolkit/data/io/files.h"

namespace heed::io {

// These throw UserError.
runtime::Tensor parse_npy(std::string content);
runtime::Tensor read_npy(const Path& path);

}  // namespace heed::io
