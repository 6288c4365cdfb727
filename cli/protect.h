// Keeps a command's output from replacing what the user would miss.
#pragma once

#include "cli/arguments.h"

namespace heed::cli {

// Throws UserError if --out or --plot is, or links to, an input, a spec, or a file of any run.
void protect_files(const Arguments& arguments);

}  // namespace heed::cli
