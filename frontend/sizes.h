// Decides the values of a spec's axes and constants from the settings.
#pragma once

#include "frontend/elaborate.h"

namespace heed::frontend {

// The overrides, the sizes of the vocabularies, and the axes that the weights' shapes imply.
// Throws UserError for a bad override.
Request resolve(const Program& program, const Settings& settings);

// Reports parameters that the weights lack or shape otherwise, and warns of weights left over.
void check_weights(const Program& program, const std::map<std::string, ir::Shape>& weights,
                   Elaboration& elaboration);

}  // namespace heed::frontend
