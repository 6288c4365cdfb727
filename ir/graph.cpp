#include "ir/graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/error.h"
#include "ir/reach.h"

namespace heed::ir {

Labels default_labels(std::size_t rank) {
  const Labels all = "ijklmnopqrstuvwxyzabcdefgh";
  require(rank <= all.size(), "a value has more axes than there are labels");
  return all.substr(0, rank);
}

std::optional<Port> Node::port() const {
  if (const auto* parameter = as<op::Parameter>()) return Port::parameter(parameter->name);
  const auto* input = as<op::Input>();
  if (input == nullptr) return {};
  return input->cotangent ? Port::output(input->name).gradient() : Port::input(input->name);
}

IndexId Graph::add_index(const std::string& name, int length, std::optional<IndexId> parent) {
  if (indices.size() >= kMaxIndices) {
    throw UserError(
        fmt::format("a model may use at most {} indices over lengths", kMaxIndices - 1));
  }
  std::string unique = name;
  for (int copy = 2; std::ranges::count(indices, unique, &Index::name) != 0; ++copy) {
    unique = name + std::to_string(copy);
  }
  indices.push_back({unique, length, parent});
  return static_cast<IndexId>(indices.size()) - 1;
}

Rows Graph::with_parents(Rows rows) const {
  for (const IndexId index : rows.list()) {
    for (auto parent = indices[index].parent; parent; parent = indices[*parent].parent) {
      rows |= {*parent};
    }
  }
  return rows;
}

const Output* Graph::find_output(const Port& port) const {
  const auto found = std::ranges::find(outputs, port, &Output::port);
  return found == outputs.end() ? nullptr : &*found;
}

std::vector<Region> Graph::scans() const {
  std::vector<Region> scans = regions;
  std::erase_if(scans, std::not_fn(&Region::is_scan));
  return scans;
}

std::vector<bool> Graph::output_values() const {
  std::vector<bool> is_output(nodes.size());
  for (const Output& output : outputs) is_output[output.value] = true;
  return is_output;
}

std::vector<std::vector<Value>> Graph::users() const {
  std::vector<std::vector<Value>> users(nodes.size());
  for (Value value = 0; value < size(); ++value) {
    for (const Value operand : nodes[value].operands) users[operand].push_back(value);
  }
  return users;
}

std::vector<bool> Graph::dependents(const std::function<bool(const Node&)>& is_source) const {
  const auto all_users = users();
  std::vector<Value> sources;
  for (Value value = 0; value < size(); ++value) {
    if (is_source(nodes[value])) sources.push_back(value);
  }
  return reached(*this, sources, [&](Value value) -> const auto& { return all_users[value]; });
}

std::optional<double> Graph::constant(Value value) const {
  while (nodes[value].is<op::Broadcast>()) value = nodes[value].operands[0];
  if (const auto* constant = nodes[value].as<op::Constant>()) return constant->value;
  return std::nullopt;
}

std::string Graph::describe(Location where) const {
  if (where.line == 0 || where.file >= files.size()) return "<unknown>";
  return fmt::format("{}:{}:{}", files[where.file], where.line, where.column);
}

}  // namespace heed::ir
