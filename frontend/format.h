// Lays a spec out in the one standard way.
#pragma once

#include <string>

#include "frontend/frontend.h"

namespace heed::frontend {

// Changes white space alone, and keeps comments and the author's line breaks. Throws SpecError for
// a syntax error.
std::string format(const SourceFile& file);

}  // namespace heed::frontend
