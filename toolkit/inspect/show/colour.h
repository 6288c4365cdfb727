// Colours listings and diffs for a terminal.
#pragma once

#include <string>
#include <string_view>

namespace heed::show {

// Makes each line of either IR, LLVM IR or assembly printable and, if asked, coloured.
std::string for_terminal(std::string_view listing, bool colour);

// `code` is an SGR parameter, such as "1;32".
std::string paint(std::string_view text, std::string_view code, bool colour = true);

}  // namespace heed::show
