// The shared libraries that an exported one needs. They are those that this process has loaded, so
// that exporting needs no development packages.
#pragma once

#include <set>

#include "toolkit/data/io/files.h"

namespace heed::exported {

// With all that they need in turn. Each file has the name that other libraries ask for.
std::set<io::Path> dependencies();

// Whether it is part of the C or C++ runtime, which must be that of the machine where it runs.
bool is_language_runtime(const io::Path& library);

}  // namespace heed::exported
