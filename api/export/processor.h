// Which instructions this processor has, found out without LLVM.
#pragma once

#include <map>
#include <string>

namespace heed::exported {

// By LLVM's names for them. Exported code may use no extension that is not listed here. Asks
// for the use of AMX, and lists the answer too.
std::map<std::string, bool> processor_instructions();

}  // namespace heed::exported
