// Hands a graph to Boost's writer, with a cluster for each region.
#include "toolkit/inspect/show/dot.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/graphviz.hpp>
#include <sstream>

#include "ir/text.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/inspect/show/labels.h"

namespace heed::show {
namespace {

using namespace ir;

// Boost's own quoting leaves backslashes and entities to be interpreted.
std::string escaped(const std::string& label) {
  using text::replace_all;
  return replace_all(replace_all(replace_all(printable(label), "\\", "\\\\"), "\"", "\\\""), "&",
                     "&amp;");
}

void write_clusters(std::ostream& out, const Graph& graph) {
  out << "graph [fontname=Helvetica, labeljust=l, style=\"rounded,filled\"];\nnode [shape=box, "
         "style=\"rounded,filled\", fillcolor=white, fontname=Helvetica, fontsize=10];\n";
  std::vector<Value> ends;
  auto region = graph.regions.begin();
  for (Value value = 0; value < graph.size(); ++value) {
    for (; region != graph.regions.end() && region->begin == value; ++region) {
      out << "subgraph cluster_" << region - graph.regions.begin() << " {\nlabel=\""
          << region_name(region->kind) << ' '
          << escaped(region->rows.empty() ? "" : print(graph, region->rows)) << "\"; fillcolor=\""
          << (region->is_scan() ? "#fdf3dc" : "#e4edfb") << "\";\n";
      ends.push_back(region->end);
    }
    if (!ends.empty()) out << value << ";\n";
    for (; !ends.empty() && ends.back() == value + 1; ends.pop_back()) out << "}\n";
  }
}

}  // namespace

std::string to_dot(const Graph& graph) {
  const std::vector<std::string> names = value_names(graph);
  boost::adjacency_list<> drawn(graph.size());
  for (Value value = 0; value < graph.size(); ++value) {
    for (const Value operand : graph[value].operands) {
      if (!graph[operand].is<op::Constant>()) boost::add_edge(operand, value, drawn);
    }
  }
  std::ostringstream text;
  boost::write_graphviz(
      text, drawn,
      [&](std::ostream& out, std::size_t value) {
        const Node& node = graph.nodes[value];
        // Constants are used all over, and their edges would hide the rest.
        out << (node.is<op::Constant>() ? "[style=invis, shape=point, label=\"" : "[label=\"")
            << '%' << escaped(names[value]) << " = " << op_name(node) << "\\n"
            << escaped(print(graph, node.type)) << (node.stored ? "\", penwidth=2]" : "\"]");
      },
      [&](std::ostream& out, const auto& edge) {
        if (source(edge, drawn) >= target(edge, drawn)) out << "[style=dashed, constraint=false]";
      },
      [&](std::ostream& out) { write_clusters(out, graph); });
  return text.str();
}

}  // namespace heed::show
