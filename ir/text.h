// The text forms of the graph and the plan. Parsing what was printed gives what prints the same.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "ir/schedule.h"

namespace heed::ir {

struct Plan;

struct TextLine {
  std::string text;
  std::optional<Value> value;  // The one that the line defines, or is about.
};

std::vector<TextLine> text_lines(const Graph& graph);
// Its graph's lines, and then its own.
std::vector<TextLine> text_lines(const Plan& plan);
std::string print(const std::vector<TextLine>& lines);
std::string print(const Graph& graph);

// Both throw UserError, with the line, for text that is not valid.
Graph parse_graph(std::string_view text);
// The text of a graph alone gives a plan with no buffers or kernels.
Plan parse_plan(std::string_view text);

// The pieces of `print`.
std::vector<std::string> value_names(const Graph& graph);
std::vector<TextLine> text_lines(const Graph& graph, const std::vector<std::string>& names);
std::string print(const Graph& graph, Rows rows);
std::string print(const Graph& graph, const Type& type);
std::string print(const Graph& graph, Schedule schedule);
std::string_view op_name(const Node& node);
std::string_view region_name(Region::Kind kind);

}  // namespace heed::ir
