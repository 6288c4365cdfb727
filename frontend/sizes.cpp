// Reads `--set`, and solves for the axes that give a spec's parameters the shapes of its weights.
#include "frontend/sizes.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>
#include <set>

#include "frontend/limits.h"

namespace heed::frontend {
namespace {

using Values = std::map<std::string, double>;
using Shapes = std::map<std::string, ir::Shape>;

std::optional<double> parse_value(const std::string& text) {
  if (text == "true" || text == "false") return text == "true" ? 1 : 0;
  double value = 0;
  const auto [stop, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc{} || stop != text.data() + text.size() || std::isnan(value)) {
    return std::nullopt;
  }
  return value;
}

double checked_override(const Program& program, const std::string& name, const std::string& text) {
  const auto refuse = [&](const std::string& why) {
    return UserError(fmt::format("--set {}={}: {}", name, text, why));
  };
  std::vector<std::string> names;
  for (const Module& module : program.modules) {
    for (const Setting& setting : module.settings) {
      names.push_back(setting.name.text);
      if (setting.name.text != name) continue;
      const std::optional<double> value = parse_value(text);
      if (!value) throw refuse("the value must be a number, `true` or `false`");
      if (setting.kind != Setting::Kind::Const &&
          (*value != std::floor(*value) || *value < 1 || *value > kMaxAxisSize)) {
        throw refuse(fmt::format("an axis has a whole size, from 1 to {}", kMaxAxisSize));
      }
      return *value;
    }
  }
  std::string advice = did_you_mean(name, names);
  if (advice.empty()) advice = "it has " + (names.empty() ? "none" : join(names));
  throw refuse(fmt::format("the spec has no axis or constant `{}`; {}", name, advice));
}

// A parameter's axis must have the size of its weight's, and a stack's must count its layers.
struct Equation {
  Axis axis;
  std::int64_t size = 0;
};

std::vector<Equation> equations(const Elaboration& trial, const Shapes& weights) {
  std::vector<Equation> all;
  for (std::size_t i = 0; i < trial.parameters.size(); ++i) {
    const Axes& axes = trial.parameters[i].axes;
    const auto weight = weights.find(trial.interface.parameters[i].name);
    if (weight == weights.end() || weight->second.size() != axes.size()) continue;
    for (std::size_t j = 0; j < axes.size(); ++j) all.push_back({axes[j], weight->second[j]});
  }
  for (const auto& [path, axis] : trial.stacks) {
    const auto has_layer = [&, &path = path](std::int64_t place) {
      const std::string prefix = fmt::format("{}.{}.", path, place);
      const auto next = weights.lower_bound(prefix);
      return next != weights.end() && next->first.starts_with(prefix);
    };
    std::int64_t count = 0;
    while (has_layer(count)) ++count;
    all.push_back({axis, count});
  }
  return all;
}

// Names that `values` lacks keep the sizes that they have.
double size_given(const Axis& axis, const Values& values) {
  if (!axis.parts) {
    const auto value = values.find(axis.name);
    return value == values.end() ? static_cast<double>(axis.size) : value->second;
  }
  const double a = size_given(axis.parts->left, values);
  const double b = size_given(axis.parts->right, values);
  return axis.kind == Axis::Kind::Sum ? a + b : axis.kind == Axis::Kind::Product ? a * b : a / b;
}

// Sets `name` so that the equation holds, if any size does. Sizes grow with each of their names,
// divisors apart, so a bisection finds it.
bool solve_for(const Equation& equation, const std::string& name, Values& values) {
  const auto wanted = static_cast<double>(equation.size);
  const auto size_at = [&](std::int64_t guess) {
    values[name] = static_cast<double>(guess);
    return size_given(equation.axis, values);
  };
  const auto guesses = std::views::iota(std::int64_t{1}, kMaxAxisSize);
  const auto found = std::ranges::lower_bound(guesses, wanted, {}, size_at);
  if (size_at(*found) == wanted) return true;
  values.erase(name);
  return false;
}

// Solves the equations with one unknown. If `guessing`, solves instead one that has several, for
// its last, with the others as declared. Returns whether it learnt anything.
bool solve(const std::vector<Equation>& all, bool guessing, Values& values) {
  bool learnt = false;
  for (const Equation& equation : all) {
    std::vector<std::string> unknown;
    for (const Axis& name : equation.axis.names()) {
      if (!values.contains(name.name) && std::ranges::count(unknown, name.name) == 0) {
        unknown.push_back(name.name);
      }
    }
    if (unknown.empty() || (unknown.size() > 1 && !guessing)) continue;
    learnt = solve_for(equation, unknown.back(), values) || learnt;
    if (learnt && guessing) break;
  }
  return learnt;
}

// Each trial may get further than the last: new sizes can mend errors and add layers.
void fit(const Program& program, const Shapes& weights, Request& request) {
  constexpr int kMostTrials = 8;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const std::vector<Equation> all = equations(elaborate(program, request), weights);
    bool learnt = false;
    while (solve(all, false, request.values)) learnt = true;
    if (!learnt && !solve(all, true, request.values)) return;
  }
}

std::string text(const ir::Shape& shape) {
  Axes sizes;
  for (const std::int64_t size : shape) sizes.push_back(number_axis(size));
  return frontend::text(sizes);
}

}  // namespace

Request resolve(const Program& program, const Settings& settings) {
  Request request{.function = settings.function};
  for (const auto& [name, text] : settings.overrides) {
    request.values[name] = checked_override(program, name, text);
  }
  for (const auto& [name, size] : settings.vocabulary_sizes) {
    request.values[name] = checked_override(program, name, std::to_string(size));
  }
  if (settings.weight_shapes) fit(program, *settings.weight_shapes, request);
  return request;
}

void check_weights(const Program& program, const Shapes& weights, Elaboration& elaboration) {
  std::set<std::string> unclaimed;
  for (const auto& entry : weights) unclaimed.insert(entry.first);
  for (const Parameter& parameter : elaboration.interface.parameters) {
    unclaimed.erase(parameter.name);
  }
  const std::vector<std::string> spare(unclaimed.begin(), unclaimed.end());

  for (std::size_t i = 0; i < elaboration.parameters.size(); ++i) {
    const Parameter& parameter = elaboration.interface.parameters[i];
    const Span where = elaboration.parameters[i].where;
    const auto weight = weights.find(parameter.name);
    if (weight == weights.end()) {
      elaboration.diagnostics.add(error(where, "the weights have no `{}`", parameter.name)
                                      .help(did_you_mean(parameter.name, spare)));
    } else if (weight->second != parameter.shape) {
      elaboration.diagnostics.add(error(where, "`{}` is {} = {}, but the weights have {}",
                                        parameter.name, parameter.axes, text(parameter.shape),
                                        text(weight->second)));
    }
  }
  if (spare.empty() || elaboration.interface.task == Task::Function) return;
  elaboration.diagnostics.add(error(program.start,
                                    "the weights hold {} that the model does not use, such as `{}`",
                                    counted(spare.size(), "tensor", "tensors"), spare[0])
                                  .as_warning());
}

}  // namespace heed::frontend
