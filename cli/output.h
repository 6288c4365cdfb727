// Results go to stdout, and everything else to stderr.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontend/frontend.h"
#include "runtime/executable.h"

namespace heed::cli {

// Each ends the line, unless the text does. `result` throws if stdout cannot be written. Control
// characters are escaped on stderr and on a terminal, but for `styled`, whose text Heed has
// coloured.
void result(std::string_view text);
void styled(std::string_view text);
void note(std::string_view text);
void warn(const std::string& text);
// Hands the results so far to their reader.
void flush();

// Notes the model's warnings, and returns it.
frontend::Model with_warnings(const frontend::Model& model);

// Of the terminal on stdout, or a usual one's.
int terminal_width();

// Aligns the first `left` columns to the left, and the others to the right.
std::string table(const std::vector<std::vector<std::string>>& rows, std::size_t left);

// Says nothing if there are no kernels.
void note_profile(const std::vector<runtime::KernelProfile>& kernels);

}  // namespace heed::cli
