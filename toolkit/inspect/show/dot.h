// A graph in Graphviz's language, with its loops and kernels as boxes.
#pragma once

#include <string>

#include "ir/graph.h"

namespace heed::show {

std::string to_dot(const ir::Graph& graph);

}  // namespace heed::show
