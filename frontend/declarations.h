// Binds the names that exist before the entry's body runs.
#pragma once

#include <vector>

#include "frontend/context.h"

namespace heed::frontend {

// Routines come first, so that they can be written in any order. Only the last module's models
// count.
void declare_modules(Context& context, Scope& scope, const std::vector<Module>& modules);
// A layer that is the entry is constructed with its defaults.
void declare_options(Context& context, Scope& scope, const Routine& entry);
// The entry's inputs, and the lengths that their types introduce.
void declare_inputs(Context& context, Scope& scope, const Routine& entry);

}  // namespace heed::frontend
