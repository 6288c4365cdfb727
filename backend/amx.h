// The micro-kernel for Intel's Advanced Matrix Extensions, for bf16 and for bytes.
#pragma once

#include "backend/tile.h"

namespace heed::backend {

// The body of a block's function. The words of a left row must be neighbours, or else the rows.
void emit_amx_block(Code& code, ir::Element element, const Block& block);

}  // namespace heed::backend
