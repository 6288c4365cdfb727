#include "driver/arguments.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace heed::driver {
namespace {

using frontend::Input;
using frontend::Interface;

constexpr int kPaddingId = 0;

[[noreturn]] void refuse_shape(const Input& input, const Interface& interface, const ir::Shape& got,
                               const std::string& batch) {
  std::vector<std::string> axes{batch};
  for (const int length : input.lengths) axes.push_back(interface.lengths[length]);
  for (const std::int64_t size : input.shape) axes.push_back(std::to_string(size));
  throw UserError(fmt::format("the input `{}` must have the shape [{}], but has {}", input.name,
                              fmt::join(axes, ", "), runtime::describe(got)));
}

// The lengths that NAME.length gives along one of an input's axes.
std::vector<std::int32_t> given_lengths(const runtime::Tensor& given, const Input& input,
                                        const runtime::Tensor& array, std::size_t axis) {
  const std::int64_t batch = array.shape[0];
  const std::int64_t padded = array.shape[1 + axis];
  const std::int64_t axes = std::ssize(input.lengths);
  if (given.size() != batch * axes) {
    throw UserError(fmt::format(
        "`{}.length` must hold {} values, one for each example and length, but has the shape {}",
        input.name, batch * axes, runtime::describe(given.shape)));
  }
  const std::vector<double> values = to_doubles(given);
  std::vector<std::int32_t> lengths;
  for (std::int64_t b = 0; b < batch; ++b) {
    const double length = values[b * axes + axis];
    if (length != std::floor(length) || length < 1 || length > static_cast<double>(padded)) {
      throw UserError(
          fmt::format("`{}.length` is {} for example {}, but must be a whole number from 1 to {}",
                      input.name, length, b, padded));
    }
    lengths.push_back(static_cast<std::int32_t>(length));
  }
  return lengths;
}

std::vector<std::vector<std::int32_t>> find_lengths(const runtime::Tensors& arrays,
                                                    const Interface& interface) {
  std::vector<std::vector<std::int32_t>> lengths(interface.lengths.size());
  // Inputs that give their lengths come first, and speak for others along the same axis.
  for (const bool explicitly : {true, false}) {
    const auto settled = lengths;
    for (const Input& input : interface.inputs) {
      const auto given = arrays.find(input.name + ".length");
      if ((given != arrays.end()) != explicitly) continue;
      const runtime::Tensor& array = arrays.at(input.name);
      for (std::size_t axis = 0; axis < input.lengths.size(); ++axis) {
        const int length = input.lengths[axis];
        const auto padded = static_cast<std::int32_t>(array.shape[1 + axis]);
        if (!settled[length].empty() && std::ranges::max(settled[length]) <= padded) continue;
        const auto own = explicitly ? given_lengths(given->second, input, array, axis)
                                    : std::vector<std::int32_t>(array.shape[0], padded);
        if (!lengths[length].empty() && lengths[length] != own) {
          throw UserError(fmt::format("`{}` disagrees with another input on the length `{}`",
                                      input.name, interface.lengths[length]));
        }
        lengths[length] = own;
      }
    }
  }
  return lengths;
}

void check_ids(const Input& input, const ir::Shape& shape, std::span<const double> ids,
               const runtime::BatchShape& batch, std::int64_t size) {
  const std::int64_t per_example = std::ssize(ids) / batch.size;
  for (std::int64_t i = 0; i < std::ssize(ids); ++i) {
    const double id = ids[i];
    if (id == std::floor(id) && id >= 0 && id < static_cast<double>(size)) continue;
    const std::int64_t example = i / per_example;
    std::int64_t row = i / ir::element_count(input.shape);
    bool padding = false;
    for (std::size_t axis = input.lengths.size(); axis > 0; row /= shape[axis--])
      padding = padding || row % shape[axis] >= batch.lengths[input.lengths[axis - 1]][example];
    if (padding) continue;
    throw UserError(fmt::format("`{}` holds {} in example {}, but the ids of `{}` run from 0 to {}",
                                input.name, id, example, input.vocabulary, size - 1));
  }
}

// To treat padding as tokens would be silently wrong.
void refuse_bare_padding(const Input& input, std::span<const double> ids, std::int64_t examples,
                         const runtime::Tensors& inputs, const Interface& interface) {
  const auto vocabulary =
      std::ranges::find(interface.vocabularies, input.vocabulary, &frontend::Vocabulary::name);
  if (!vocabulary->special_ids || input.lengths.empty()) return;
  for (const Input& other : interface.inputs) {
    if (inputs.contains(other.name + ".length") &&
        std::ranges::count(other.lengths, input.lengths[0]) != 0)
      return;
  }
  const std::int64_t per_example = std::ssize(ids) / examples;
  for (std::int64_t example = 0; example < examples; ++example) {
    const auto last_row =
        ids.first((example + 1) * per_example).last(ir::element_count(input.shape));
    if (std::ranges::count(last_row, kPaddingId) != std::ssize(last_row)) continue;
    throw UserError(
        fmt::format("example {} of `{}` ends in the padding id {}, so its lengths must be given",
                    example, input.name, kPaddingId));
  }
}

void refuse_unknown(const runtime::Tensors& inputs, const Interface& interface) {
  runtime::Tensors unknown = inputs;
  std::vector<std::string> names;
  for (const Input& input : interface.inputs) {
    names.push_back(input.name);
    unknown.erase(input.name);
    if (!input.lengths.empty()) unknown.erase(input.name + ".length");
  }
  if (unknown.empty()) return;
  throw UserError(fmt::format("`{}` takes no `{}`; its inputs are {}", interface.name,
                              unknown.begin()->first, fmt::join(names, ", ")));
}

// Finds the batch's size, and gives each input a batch axis if the first has none.
void check_shapes(runtime::Tensors& arrays, const Interface& interface, Arguments& arguments) {
  runtime::BatchShape& batch = arguments.batch;
  for (const Input& input : interface.inputs) {
    runtime::Tensor& array = arrays.at(input.name);
    const ir::Shape given = array.shape;
    const std::size_t rank = input.lengths.size() + input.shape.size();
    const bool first = &input == interface.inputs.data();
    if (first) arguments.batched = given.size() != rank;
    if (!arguments.batched) array = array.with_batch();
    const ir::Shape& shape = array.shape;
    if (first && !shape.empty()) batch.size = shape[0];
    if (array.size() == 0)
      throw UserError(fmt::format("the input `{}` is empty: it has the shape {}", input.name,
                                  runtime::describe(given)));
    if (shape.size() != rank + 1 || shape[0] != batch.size ||
        !std::equal(input.shape.rbegin(), input.shape.rend(), shape.rbegin()))
      refuse_shape(input, interface, given,
                   first ? "batch" : fmt::format("a batch of {}", batch.size));
  }
}

}  // namespace

void require_inputs(const runtime::Tensors& inputs, const Interface& interface) {
  for (const Input& input : interface.inputs) {
    if (inputs.contains(input.name)) continue;
    std::vector<std::string> names;
    for (const auto& entry : inputs) names.push_back(entry.first);
    throw UserError(fmt::format("the input `{}` is missing; the inputs given are: {}", input.name,
                                names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
  }
}

Arguments check_arguments(const runtime::Tensors& inputs, const Interface& interface) {
  refuse_unknown(inputs, interface);
  require_inputs(inputs, interface);
  Arguments arguments;
  runtime::Tensors arrays = inputs;
  check_shapes(arrays, interface, arguments);
  arguments.batch.lengths = find_lengths(arrays, interface);
  for (const Input& input : interface.inputs) {
    const runtime::Tensor& array = arrays.at(input.name);
    const bool is_ids = !input.vocabulary.empty();
    if (is_ids) {
      const std::vector<double> ids = to_doubles(array);
      check_ids(input, array.shape, ids, arguments.batch, interface.axes.at(input.vocabulary));
      refuse_bare_padding(input, ids, arguments.batch.size, inputs, interface);
    }
    arguments.tensors[input.name] =
        conform(array, is_ids ? runtime::DType::I32 : runtime::DType::F32, input.shape.size());
  }
  return arguments;
}

runtime::Tensors check_parameters(const runtime::Tensors& parameters, const Interface& interface) {
  runtime::Tensors checked;
  for (const frontend::Parameter& parameter : interface.parameters) {
    const auto given = parameters.find(parameter.name);
    if (given == parameters.end())
      throw UserError(fmt::format("the parameter `{}` is missing", parameter.name));
    if (given->second.shape != parameter.shape) {
      throw UserError(fmt::format("`{}` is {} = {} in the model, but {} was given", parameter.name,
                                  parameter.axes, runtime::describe(parameter.shape),
                                  runtime::describe(given->second.shape)));
    }
    checked[parameter.name] = conform(given->second, runtime::DType::F32, parameter.shape.size());
  }
  return checked;
}

void require_reachable(const runtime::Tensors& tensors, const runtime::Device* device) {
  for (const auto& [name, tensor] : tensors) {
    if (tensor.device == nullptr || tensor.device == device) continue;
    throw UserError(fmt::format("`{0}` is on cuda:{1}; move it, or compile with --device cuda:{1}",
                                name, tensor.device->number));
  }
}

std::int64_t target_tokens(const runtime::BatchShape& batch, const Interface& interface) {
  const auto target = std::ranges::find(interface.inputs, interface.target, &Input::name);
  if (target == interface.inputs.end() || target->lengths.empty()) return batch.size;
  const std::vector<std::int32_t>& lengths = batch.lengths[target->lengths[0]];
  return std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0});
}

}  // namespace heed::driver
