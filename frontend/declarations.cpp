// Evaluates axes and constants, with their overrides, and makes the graph's inputs.
#include "frontend/declarations.h"

#include <algorithm>
#include <cmath>

#include "frontend/calls.h"
#include "frontend/expressions.h"
#include "frontend/statements.h"

namespace heed::frontend {
namespace {

using Role = Binding::Role;

constexpr double kDefaultVocabulary = 8000;
constexpr double kDefaultLabels = 10;
constexpr std::int64_t kSpecialIds = 4;

Value constant_value(Context& context, Scope& scope, const Setting& setting) {
  const Operand operand = evaluate(context, scope, *setting.value);
  if (operand.value.is<Tensor, Tuple>()) throw unexpected(context, operand, "a constant");
  const auto given = context.request.values.find(setting.name.text);
  if (&scope == &context.library) return operand.value;
  if (!operand.value.is<double>()) {
    if (given == context.request.values.end()) return operand.value;
    throw error(setting.name.span, "`--set` changes numbers, but `{}` is {}", setting.name.text,
                operand.value.describe());
  }
  const double value =
      given == context.request.values.end() ? *operand.value.as<double>() : given->second;
  context.out.interface.constants[setting.name.text] = value;
  return {value};
}

Value axis_value(Context& context, Scope& scope, const Setting& setting) {
  const Name& name = setting.name;
  const bool is_vocab = setting.kind == Setting::Kind::Vocab;
  Axis axis{.kind = Axis::Kind::Named, .name = name.text, .origin = name.span};
  if (const auto given = context.request.values.find(name.text);
      given != context.request.values.end()) {
    axis.size = std::llround(given->second);
  } else if (setting.value) {
    axis.size = as_static_axis(context, evaluate(context, scope, *setting.value)).size;
  } else {
    axis.size = std::llround(is_vocab ? kDefaultVocabulary : kDefaultLabels);
  }
  if (is_vocab && axis.size < kSpecialIds) {
    throw error(name.span, "`{}` has size {}, but a `vocab` starts with {} special ids", name.text,
                axis.size, kSpecialIds);
  }
  Interface& interface = context.out.interface;
  interface.axes[name.text] = axis.size;
  if (setting.kind != Setting::Kind::Axis)
    interface.vocabularies.push_back({name.text, axis.size, is_vocab});
  return {axis};
}

// An axis of an input that is not declared is a length.
void declare_lengths(Context& context, Scope& scope, const Routine& entry) {
  ir::Graph& graph = context.out.graph;
  for (const Formal& formal : entry.inputs) {
    if (!formal.type) continue;
    for (const Expr& axis : formal.type->axes) {
      if (!is_open_axis(scope, axis)) continue;
      const Axis length{.kind = Axis::Kind::Length,
                        .name = axis.text,
                        .origin = axis.span,
                        .length = static_cast<int>(graph.lengths.size())};
      graph.lengths.push_back(axis.text);
      context.locate(axis.span);
      context.space.primary(length);
      declare(scope, {axis.text, axis.span}, {length}, Role::Fixed);
    }
  }
  context.out.interface.lengths = graph.lengths;
}

Tensor make_input(Context& context, Scope& scope, const Formal& formal) {
  const Name& name = formal.name;
  if (!formal.type) {
    throw error(name.span, "the input `{}` needs a type", name.text)
        .help(fmt::format("write `{0}: [S, Width]` for floats, or `{0}: [S] of Vocab` for ids",
                          name.text));
  }
  Interface& interface = context.out.interface;
  Input input{name.text};
  Axes axes;
  for (const Operand& operand : evaluate(context, scope, formal.type->axes)) {
    axes.push_back(as_axis(context, operand));
    if (!axes.back().is_length()) continue;
    input.lengths.push_back(axes.back().length);
    if (input.lengths.size() == axes.size()) continue;
    throw error(operand.span(), "`{}` is a length, so it must come before axes of fixed size",
                axes.back().name)
        .note("an input's axis that is not declared is a length")
        .help(did_you_mean(axes.back().name, context.file.visible_names()));
  }
  Tensor tensor;
  if (formal.type->ids) {
    const Operand ids = evaluate(context, scope, *formal.type->ids);
    tensor.ids = as_axis(context, ids);
    input.vocabulary = tensor.ids->name;
    if (std::ranges::count(interface.vocabularies, input.vocabulary, &Vocabulary::name) == 0) {
      throw unexpected(context, ids, "a `vocab` or `labels`")
          .help(fmt::format("for floats, write `{}: [{}]`", name.text, tensor.ids->text()));
    }
  }
  context.locate(name.span);
  input.shape = shape(axes);
  tensor.dims = context.space.ascending(axes);
  tensor.features = statics(tensor.dims);
  const ir::Type type{tensor.ids ? ir::Element::I32 : ir::Element::F32, rows(tensor.dims),
                      input.shape};
  // A prediction has no target. Only loss terms can read it, and they are left out.
  const bool withheld =
      context.request.mode == Mode::Predict && name.text == context.request.target;
  ir::Builder& build = context.space.build;
  tensor.node = withheld ? build.filled(0, type) : build.input(name.text, type);
  interface.inputs.push_back(std::move(input));
  context.inputs[name.text] = tensor;
  return tensor;
}

}  // namespace

void declare_modules(Context& context, Scope& scope, const std::vector<Module>& modules) {
  for (const Module& module : modules) {
    for (const Routine& routine : module.routines) {
      if (routine.kind == Routine::Kind::Model && &module != &modules.back()) continue;
      context.attempt(routine.name.span,
                      [&] { declare(scope, routine.name, {&routine}, Role::Fixed); });
    }
  }
  for (const Module& module : modules) {
    for (const Setting& setting : module.settings) {
      Value value;
      context.attempt(setting.name.span, [&] {
        value = setting.kind == Setting::Kind::Const ? constant_value(context, scope, setting)
                                                     : axis_value(context, scope, setting);
      });
      context.attempt(setting.name.span, [&] { declare(scope, setting.name, value, Role::Fixed); });
    }
  }
}

void declare_options(Context& context, Scope& scope, const Routine& entry) {
  for (const Formal& option : entry.options) {
    if (!option.fallback) {
      throw error(option.name.span, "`{}` needs a default, for its layer to run on its own",
                  option.name.text)
          .help("or construct the layer in a `fn`, and run that");
    }
    declare(scope, option.name, evaluate(context, scope, *option.fallback).value, Role::Fixed);
  }
}

void declare_inputs(Context& context, Scope& scope, const Routine& entry) {
  declare_lengths(context, scope, entry);
  for (const Formal& formal : entry.inputs) {
    Value value;
    context.attempt(formal.name.span, [&] {
      check_not_reserved(context, formal.name.text, formal.name.span);
      value = formal.fallback && !formal.type ? evaluate(context, scope, *formal.fallback).value
                                              : Value{make_input(context, scope, formal)};
    });
    context.attempt(formal.name.span, [&] { declare(scope, formal.name, value, Role::Local); });
  }
}

}  // namespace heed::frontend
