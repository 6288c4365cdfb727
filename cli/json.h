// The JSON form of each result, on one line. Numbers that are not finite become null.
#pragma once

#include <optional>
#include <string>

#include "toolkit/decode/evaluation.h"
#include "toolkit/train/train.h"

namespace heed::cli {

// `metric` names the validation's metric, unless that is perplexity. The last line of a run has
// the time from launch to the end of the first step, if it took one.
std::string to_json(const toolkit::Status& status, const char* metric);
std::string to_json(const toolkit::Outcome& outcome, const char* metric,
                    std::optional<double> first_step_seconds);

// A spec with errors has no interface.
std::string to_json(const std::vector<frontend::Finding>& findings,
                    const frontend::Interface* interface);

std::string to_json(const toolkit::Answer& answer, bool n_best);
std::string to_json(const toolkit::PairScore& pair);
std::string to_json(const toolkit::Evaluation& evaluation, frontend::Task task);

}  // namespace heed::cli
