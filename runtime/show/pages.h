// Self-contained pages. Each is its files from web/, and data that its script turns into elements.
#pragma once

#include <string>

#include "runtime/inspect/stages.h"
#include "runtime/model/engine.h"
#include "runtime/text/records.h"

namespace heed::show {

// The last stage must be planned.
std::string ir_page(const frontend::Model& model, frontend::Mode mode,
                    const runtime::Stages& stages, const std::string& cpu);

// Takes no lock, so the run may be going on. Without `test`, its samples are those that training
// chose; if their files have gone or changed, `warn` is told.
std::string report_page(const std::string& folder, const text::Source& test, std::size_t samples,
                        runtime::Engine& engine,
                        const std::function<void(const std::string&)>& warn);

}  // namespace heed::show
