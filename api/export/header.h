// An exported library's interface: the translating half of heed.h, under the model's own prefix.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace heed::exported {

// Every file that an export writes, other than a copy of a library, has this in it.
inline constexpr std::string_view kMark = "Written by `heed export`, which may replace it.";

// Throws UserError unless it can start a C identifier, and is not Heed's own prefix.
void check_name(const std::string& name);
// With `_` for each byte that an identifier cannot have.
std::string to_identifier(std::string text);

std::string header_text(const std::string& name);
// For each function that the header declares, the runtime's name for it.
std::map<std::string, std::string> exported_functions(const std::string& name);

}  // namespace heed::exported
