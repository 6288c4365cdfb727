// Self-contained pages. Each is its files from web/, and data that its script turns into elements.
#pragma once

#include <string>

#include "driver/engine.h"
#include "toolkit/data/text/records.h"
#include "toolkit/inspect/stages.h"

namespace heed::show {

// The last stage must be planned.
std::string ir_page(const frontend::Model& model, frontend::Mode mode,
                    const toolkit::Stages& stages, const CompileOptions& how);

// Takes no lock, so the run may be going on. Without `test`, its samples are those that training
// chose; if their files have gone or changed, `warn` is told.
std::string report_page(const std::string& folder, const text::Source& test, std::size_t samples,
                        driver::Engine& engine,
                        const std::function<void(const std::string&)>& warn);

}  // namespace heed::show
