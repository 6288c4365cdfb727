// The micro-kernel for Intel's Advanced Matrix Extensions, for bf16 and for bytes.
#pragma once

#include "backend/tile.h"

namespace heed::backend {

// Emits the body of the function that multiplies a Block (see tile.h). In the left operand, either
// each row's words must be contiguous or, if it is transposed, each word's rows.
void emit_amx_block(Code& code, ir::Element element, const Block& block);

}  // namespace heed::backend
