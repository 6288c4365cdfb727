// What changed between two stages' texts, whatever the numbering of their values.
#pragma once

#include <string>

#include "toolkit/inspect/stages.h"

namespace heed::toolkit {

// One letter a line: ' ' for one that both have, '-' for one of `before`, '+' for one of `after`.
std::string edit_script(const std::vector<ir::TextLine>& before,
                        const std::vector<ir::TextLine>& after);

// The changed lines, with a little around them.
std::string print_diff(const Stage& before, const Stage& after);

}  // namespace heed::toolkit
