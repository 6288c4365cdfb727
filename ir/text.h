// The graph's text form. Parsing what was printed gives a graph that prints the same.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace heed::ir {

std::string print(const Graph& graph);

// Throws UserError, with the line, for text that is not a valid graph.
Graph parse_graph(std::string_view text);

// The pieces of `print`, for the loop IR's text.
std::vector<std::string> value_names(const Graph& graph);
std::string print(const Graph& graph, Rows rows);
std::string print(const Graph& graph, const Type& type);
std::string_view region_name(Region::Kind kind);

}  // namespace heed::ir
