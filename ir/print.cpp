// Prints a graph.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>

#include "ir/elementwise.h"
#include "ir/syntax.h"
#include "ir/text.h"

namespace heed::ir {
namespace {

std::string quote(const std::string& text) {
  std::ostringstream out;
  out << std::quoted(text);
  return out.str();
}

struct AttributePrinter {
  const Graph& graph;
  std::string& out;

  void text(const std::string& text) { out += " " + quote(text); }
  void number(double value) { out += fmt::format(" {}", value); }
  void integer(std::string_view key, std::int64_t value) {
    out += fmt::format(" {} {}", key, value);
  }
  void size(std::string_view key, std::int64_t value, std::int64_t usual) {
    if (value != usual) integer(key, value);
  }
  void flag(std::string_view key, bool set) { out += set ? fmt::format(" {}", key) : ""; }
  void index(std::string_view key, IndexId index) {
    out += fmt::format(" {} {}", key, graph.indices[index].name);
  }
  void over(Rows rows) { out += rows.empty() ? "" : " over " + print(graph, rows); }
  void subscripts(const std::vector<Labels*>& labels) {
    out += fmt::format(" \"{}{}->{}\"", *labels[0], labels.size() > 2 ? "," + *labels[1] : "",
                       *labels.back());
  }
  void renames(const std::vector<std::pair<IndexId, IndexId>>& pairs) {
    for (const auto& [from, to] : pairs) {
      index("with", from);
      index("as", to);
    }
  }
};

std::vector<TextLine> declarations(const Graph& graph) {
  std::vector<TextLine> out(graph.lengths.size());
  for (std::size_t i = 0; i < out.size(); ++i) out[i].text = "length " + quote(graph.lengths[i]);
  for (IndexId id = 1; id < graph.indices.size(); ++id) {
    const Index& index = graph.indices[id];
    out.push_back({fmt::format("index {} {}{}", index.name,
                               index.parent ? "upto " + graph.indices[*index.parent].name
                                            : "in " + quote(graph.lengths[index.length]),
                               graph.stepped == id ? " stepped"
                               : graph.beam == id  ? " beams"
                               : index.distinct    ? " distinct"
                                                   : "")});
  }
  if (graph.batched) out.push_back({"batched"});
  if (!out.empty()) out.emplace_back();
  return out;
}

std::string print_node(const Graph& graph, Value value, const std::vector<std::string>& names) {
  const Node& node = graph[value];
  std::string out =
      fmt::format("{}%{} = {}", node.stored ? "store " : "", names[value], op_name(node));
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    out += (i == 0 ? " %" : ", %") + names[node.operands[i]];
  }
  Op op = node.op;
  AttributePrinter printer{graph, out};
  syntax::spell(op, printer);
  return out + " : " + print(graph, node.type);
}

}  // namespace

std::vector<std::string> value_names(const Graph& graph) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  std::map<std::string, int> copies;
  int unnamed = 0;
  for (const Node& node : graph.nodes) {
    const auto* constant = node.as<op::Constant>();
    std::string base =
        constant != nullptr ? fmt::format("const.{:.4g}", constant->value) : node.name;
    std::ranges::replace_if(
        base,
        [](unsigned char c) { return c < 128 && std::isalnum(c) == 0 && c != '.' && c != '\''; },
        '_');
    std::string name = base;
    while (name.empty() || !taken.insert(name).second) {
      name = base.empty() ? std::to_string(unnamed++) : fmt::format("{}'{}", base, ++copies[base]);
    }
    names.push_back(name);
  }
  return names;
}

std::string print(const Graph& graph, Rows rows) {
  std::vector<std::string_view> names;
  for (const IndexId index : rows.list()) names.emplace_back(graph.indices[index].name);
  return fmt::format("<{}>", fmt::join(names, ","));
}

std::string print(const Graph& graph, const Type& type) {
  return fmt::format("{}{}{}", syntax::kElementNames[static_cast<std::size_t>(type.element)],
                     type.rows.empty() ? "" : print(graph, type.rows),
                     type.shape.empty() ? "" : fmt::format("[{}]", fmt::join(type.shape, ",")));
}

std::string print(const Graph& graph, Schedule schedule) {
  std::string out(syntax::kScheduleNames[static_cast<std::size_t>(schedule.kind)]);
  AttributePrinter printer{graph, out};
  syntax::spell_schedule(schedule, printer);
  return out;
}

std::string_view op_name(const Node& node) {
  if (const auto* map = node.as<op::Map>()) return elementwise(map->function).name;
  if (const auto* reduce = node.as<op::Reduce>()) {
    return syntax::kReduceNames[static_cast<std::size_t>(reduce->kind)];
  }
  return syntax::kOpNames[node.op.index()];
}

std::string_view region_name(Region::Kind kind) {
  return syntax::kRegionNames[static_cast<std::size_t>(kind)];
}

std::vector<TextLine> text_lines(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<TextLine> out = declarations(graph);
  std::vector<Value> ends;
  const auto line = [&](const std::string& text, std::optional<Value> value = {}) {
    out.push_back({std::string(2 * ends.size(), ' ') + text, value});
  };
  auto region = graph.regions.begin();
  for (Value value = 0; value < graph.size(); ++value) {
    for (; region != graph.regions.end() && region->begin == value; ++region) {
      line(fmt::format("{} {}{{", region_name(region->kind),
                       region->rows.empty() ? "" : print(graph, region->rows) + " "));
      ends.push_back(region->end);
    }
    line(print_node(graph, value, names), value);
    while (!ends.empty() && ends.back() == value + 1) {
      ends.pop_back();
      line("}");
    }
  }
  line("");
  for (const Output& output : graph.outputs) {
    line(fmt::format("output {} = %{}{}", quote(output.port.text()), names[output.value],
                     output.total ? " total" : ""));
  }
  return out;
}

std::vector<TextLine> text_lines(const Graph& graph) {
  return text_lines(graph, value_names(graph));
}

std::string print(const std::vector<TextLine>& lines) {
  std::string out;
  for (const TextLine& line : lines) out.append(line.text) += '\n';
  return out;
}

std::string print(const Graph& graph) { return print(text_lines(graph)); }

}  // namespace heed::ir
