// Turns a file into a syntax tree.
#pragma once

#include <vector>

#include "frontend/cursor.h"
#include "frontend/diagnostics.h"
#include "frontend/syntax.h"

namespace heed::frontend {

// Reports syntax errors, and leaves the statements that hold them out of the tree.
Module parse(const Sources& sources, int file, Diagnostics& diagnostics);

Expr parse_expression(Cursor& cursor);
// One expression, or several as a tuple.
Expr parse_expressions(Cursor& cursor);
// `[a, b, ...]`
std::vector<Expr> parse_bracketed(Cursor& cursor);
// `s` or `s in S`
Expr parse_binder(Cursor& cursor);

}  // namespace heed::frontend
