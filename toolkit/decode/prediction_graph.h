// The program that search runs, as the compiler derives it from a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "toolkit/decode/network.h"

namespace heed::runtime {

// Throws UserError if the model predicts nothing, or does not watch one of the names.
ir::Graph prediction_graph(const Run& run, const std::vector<std::string>& watched,
                           bool for_gpu = false);

// See find_alignment.
std::optional<std::string> alignment_watch(const Run& run);

// It has yet to be refreshed.
Network compile_network(const Run& run, const Weights& weights, Engine& engine,
                        const std::vector<std::string>& watched);

}  // namespace heed::runtime
