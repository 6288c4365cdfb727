// Checks a user's model: its gradients against finite differences, and compiled code against the
// interpreter.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "toolkit/inspect/run.h"

namespace heed::toolkit {

// Relative to the tensor's own size, plus a hundredth of the whole gradient's.
struct CheckRow {
  std::string name;  // A parameter, a float input, or an output.
  std::optional<double> finite_difference_error;
  double compiled_error = 0;
  bool passed = false;
};

struct CheckReport {
  std::vector<CheckRow> rows;
  double finite_difference_tolerance = 0;
  double compiled_tolerance = 0;
  driver::Axes axes;  // As they were checked.
};

// Without weights, axes that the user has not set are made small; without inputs, those are
// random. Dropout is on, with the same draws throughout.
CheckReport gradcheck(const driver::Spec& spec, const RunOptions& options, driver::Engine& engine);

}  // namespace heed::toolkit
