// Makes any bytes safe to show, and measures them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heed::show {

// Valid UTF-8, in which nothing can command a terminal or reorder the text around it.
std::string printable(std::string_view text);
// The same, but it keeps line breaks and tabs.
std::string printable_lines(std::string_view text);
// Printable, and safe within XML text or a quoted attribute.
std::string escape_xml(std::string_view text);

// Each character with its combining marks.
std::vector<std::string> glyphs(std::string_view text);
// In a terminal's cells, of which Chinese and Korean characters take two.
int display_width(std::string_view text);

// A file of toolkit/inspect/show/web.
std::string_view asset(std::string_view name);

}  // namespace heed::show
