#include "driver/arguments.h"

#include <fmt/format.h>

#include <algorithm>

#include "toolkit/data/io/tensor.h"
#include "toolkit/data/text/tokeniser.h"
#include "toolkit/inspect/feeds.h"

namespace heed::runtime {
namespace {

using frontend::Input;
using frontend::Interface;

// The checks read ids and lengths, but of floats only the shape.
Arrays outlines(const Tensors& inputs, const Interface& interface) {
  Arrays arrays;
  std::vector<std::string> names;
  for (const Input& input : interface.inputs) {
    names.push_back(input.name);
    if (const auto given = inputs.find(input.name); given != inputs.end())
      arrays[input.name] =
          input.vocabulary.empty() ? Array{given->second.shape} : to_array(given->second);
    const auto lengths = inputs.find(input.name + ".length");
    if (lengths != inputs.end() && !input.lengths.empty())
      arrays[lengths->first] = to_array(lengths->second);
  }
  for (const auto& [name, tensor] : inputs) {
    if (arrays.contains(name)) continue;
    throw UserError(fmt::format("`{}` takes no `{}`; its inputs are {}", interface.name, name,
                                fmt::join(names, ", ")));
  }
  return arrays;
}

// To treat padding as tokens would be silently wrong.
void refuse_bare_padding(const Input& input, const Feed& feed, const Tensors& inputs,
                         const Interface& interface) {
  const auto vocabulary =
      std::ranges::find(interface.vocabularies, input.vocabulary, &frontend::Vocabulary::name);
  if (input.vocabulary.empty() || !vocabulary->special_ids || input.lengths.empty()) return;
  for (const Input& other : interface.inputs) {
    if (inputs.contains(other.name + ".length") &&
        std::ranges::count(other.lengths, input.lengths[0]) != 0)
      return;
  }
  const std::vector<double>& ids = feed.arrays.at(input.name).values;
  const std::int64_t per_example = std::ssize(ids) / feed.batch.size;
  for (std::int64_t example = 0; example < feed.batch.size; ++example) {
    const auto last_row =
        std::span(ids).first((example + 1) * per_example).last(ir::element_count(input.shape));
    if (std::ranges::count(last_row, text::kPadding) != std::ssize(last_row)) continue;
    throw UserError(
        fmt::format("example {} of `{}` ends in the padding id {}, so its lengths must be given",
                    example, input.name, text::kPadding));
  }
}

Tensor check_parameter(const frontend::Parameter& parameter, const Tensors& parameters) {
  const auto given = parameters.find(parameter.name);
  if (given == parameters.end())
    throw UserError(fmt::format("the parameter `{}` is missing", parameter.name));
  if (given->second.shape != parameter.shape) {
    throw UserError(fmt::format("`{}` is {} = {} in the model, but {} was given", parameter.name,
                                parameter.axes, io::describe(parameter.shape),
                                io::describe(given->second.shape)));
  }
  return conform(given->second, ir::Element::F32, parameter.shape.size());
}

}  // namespace

Arguments check_arguments(const Tensors& inputs, const Tensors& parameters,
                          const Interface& interface) {
  const auto [feed, batched] = make_feed(outlines(inputs, interface), interface);
  Arguments arguments{.batch = feed.batch, .batched = batched};
  for (const Input& input : interface.inputs) {
    refuse_bare_padding(input, feed, inputs, interface);
    const Tensor usable =
        conform(inputs.at(input.name),
                input.vocabulary.empty() ? ir::Element::F32 : ir::Element::I32, input.shape.size());
    arguments.inputs[input.name] = batched ? usable : with_batch(usable);
  }
  for (const frontend::Parameter& parameter : interface.parameters)
    arguments.parameters.push_back(check_parameter(parameter, parameters));
  return arguments;
}

Tensor with_batch(Tensor tensor) {
  tensor.shape.insert(tensor.shape.begin(), 1);
  tensor.strides.insert(tensor.strides.begin(), 0);
  return tensor;
}

Tensor without_batch(Tensor tensor) {
  tensor.shape.erase(tensor.shape.begin());
  tensor.strides.erase(tensor.strides.begin());
  return tensor;
}

}  // namespace heed::runtime
