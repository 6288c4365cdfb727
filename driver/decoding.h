// The program that search runs, as the compiler derives it from a model.
#pragma once

#include "driver/decoding_ports.h"
#include "frontend/frontend.h"
#include "passes/options.h"

namespace heed::driver {

// Throws UserError if the model predicts nothing.
void require_target(const frontend::Interface& interface);

// Throws UserError for that, or if the model does not watch one of the names.
ir::Graph decoding_graph(const frontend::Model& model, const std::vector<std::string>& watched,
                         bool for_gpu = false);

// Changes the options to those that such a graph is compiled with.
void for_decoding(CompileOptions& options);

// The names of the watched values that are known during prediction. One that needs the finished
// target is not.
std::vector<std::string> predictable_watches(const frontend::Model& model);

}  // namespace heed::driver
