// Reads flags from a TOML file.
#pragma once

#include "toolkit/flags/flags.h"

namespace heed::flags {

// If `given` has a --config, puts that file's settings first, but for those that `given` overrides.
// An array gives a value for each element, and a table one NAME=VALUE for each entry. Throws
// UserError.
Settings with_config(const Flags& flags, const Settings& given);

}  // namespace heed::flags
