// Describes values, and looks names up.
#include "frontend/value.h"

#include "frontend/diagnostics.h"

namespace heed::frontend {

std::optional<double> Value::number() const {
  if (is<double>()) return *as<double>();
  if (is<Axis>() && !as<Axis>()->is_length()) return static_cast<double>(as<Axis>()->size);
  return std::nullopt;
}

std::string Value::describe() const {
  using Text = std::string;
  const auto routine = [](const Routine* routine) -> Text {
    if (routine->kind == Routine::Kind::Function) return "a function";
    return routine->kind == Routine::Kind::Layer ? "a layer's constructor" : "a model";
  };
  return std::visit(
      ir::Overloaded{
          [](double number) { return fmt::format("{:.10g}", number); },
          [](const Axis& axis) {
            return (axis.is_length() ? "the length " : "the axis ") + axis.text();
          },
          [](const Index& index) { return "an index over " + index.axis.text(); },
          [](const Tensor& tensor) { return tensor.type(); },
          [](const Tuple& tuple) { return fmt::format("a tuple of {}", tuple.elements.size()); },
          [](const Initial&) -> Text { return "an initialiser"; },
          [](Instance*) -> Text { return "a layer"; },
          [](const Stack&) -> Text { return "a stack of layers"; },
          [](ir::Function) -> Text { return "a function"; },
          [](const Builtin*) -> Text { return "a function"; }, routine,
          [](const Collected&) -> Text { return "not complete"; },
          [](Poison) -> Text { return "in error"; }},
      held);
}

Binding* Scope::own(const std::string& name) {
  const auto found = names.find(name);
  return found == names.end() ? nullptr : &found->second;
}

Binding* Scope::find(const std::string& name) {
  Binding* binding = own(name);
  return binding != nullptr || parent == nullptr ? binding : parent->find(name);
}

std::vector<std::string> Scope::visible_names() const {
  std::vector<std::string> all;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    for (const auto& entry : scope->names) all.push_back(entry.first);
  }
  return all;
}

}  // namespace heed::frontend
