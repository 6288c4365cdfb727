// What the titles of a table's columns usually mean.
#pragma once

#include <string>

#include "toolkit/data/text/source.h"

namespace heed::text {

// Titles that differ only in case or spacing have one key.
std::string title_key(std::string_view title);

// Whether such a column usually holds this kind of input, as `prompt` holds a source.
bool suits(std::string_view title, const Input& input);
bool is_usual_title(std::string_view title);
// By its name, in one of the most written languages.
bool names_language(std::string_view title);
bool is_language_code(std::string_view title);

}  // namespace heed::text
