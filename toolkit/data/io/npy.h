// Reads NumPy's .npy format.
#pragma once

#include <string>

#include "toolkit/data/io/files.h"
#include "toolkit/data/io/tensor.h"

namespace heed::io {

// Arrays in Fortran order come back row-major. These throw UserError.
Tensor parse_npy(const std::string& bytes);
Tensor read_npy(const Path& path);

}  // namespace heed::io
