// What the build puts in the program for exporting, so that it needs no files of its own.
#pragma once

#include <string_view>

namespace heed::exported {

// One object file with loader.cpp and all of Heed that it uses.
std::string_view runtime_object();
// The text of heed.h.
std::string_view api_header();

}  // namespace heed::exported
