// Shell completion. A shell's script asks `heed __complete WORD...` at each Tab, so what it offers
// always comes from the tables of commands and flags.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/error.h"

namespace heed::cli {

// What the last of the words after `heed` may become. The first line is the kind of path that fits:
// files, folders, specs or none. Each other is a word, perhaps with a tab and a description. Both
// stand for what follows the last `=`, if there is one.
std::string completions(std::span<const std::string> words);

// A file of cli/completion.
std::string_view completion_script(std::string_view name);

}  // namespace heed::cli
