// Brings the run.json of an earlier format up to the present one, in memory.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace heed::toolkit {

// It keeps its `format`. Throws nlohmann's exceptions if it is damaged.
void migrate_from_format_1(nlohmann::json& run);

}  // namespace heed::toolkit
