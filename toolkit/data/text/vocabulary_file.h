// Reads a vocabulary that the user has listed.
#pragma once

#include "toolkit/data/text/lines.h"
#include "toolkit/data/text/tokeniser.h"

namespace heed::text {

// One token a line, with or without its count. Special tokens at the top stand for the special ids,
// which are otherwise added. Throws UserError.
Tokeniser read_vocabulary(LineReader lines, Unit unit);

}  // namespace heed::text
