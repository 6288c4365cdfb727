
#include "toolkit/runs/saved_weights.h"

#include <fmt/core.h>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace heed::toolkit {
namespace {

constexpr std::string_view kAxisPrefix = "axis.";

}  // namespace

driver::Spec with_axes(driver::Spec spec, const driver::Axes& axes) {
  if (axes.empty()) return spec;
  const driver::Axes declared = spec.check().interface().axes;
  auto& overrides = spec.settings.overrides;
  for (const auto& [name, size] : axes) {
    // Later overrides win.
    if (declared.contains(name)) overrides.emplace(overrides.begin(), name, std::to_string(size));
  }
  return spec;
}

driver::Spec fitted_to(driver::Spec spec, const io::TensorFile& weights) {
  spec = with_axes(std::move(spec), recorded_axes(weights));
  auto& shapes = spec.settings.weight_shapes.emplace();
  for (const auto& [name, tensor] : weights.tensors) shapes[name] = tensor.shape;
  return spec;
}

const runtime::Tensor& saved_value(const frontend::Parameter& parameter, const io::TensorFile& file,
                                   const std::string& prefix) {
  const std::string name = prefix + parameter.name;
  if (!file.tensors.contains(name))
    throw UserError(fmt::format("the saved weights have no `{}`", name));
  if (const ir::Shape& shape = file.tensors.at(name).shape; shape != parameter.shape) {
    throw UserError(fmt::format("`{}` is {} = {} in the model, but {} in the saved weights",
                                parameter.name, parameter.axes, runtime::describe(parameter.shape),
                                runtime::describe(shape)));
  }
  return file.readable(name);
}

runtime::Tensors saved_values(const driver::Parameters& parameters, const io::TensorFile& file,
                              const std::string& prefix) {
  runtime::Tensors values;
  for (const frontend::Parameter& parameter : parameters)
    values[parameter.name] = saved_value(parameter, file, prefix);
  return values;
}

ModelWithWeights check_with_weights(const driver::Spec& spec, const std::string& path,
                                    std::uint64_t seed) {
  const io::TensorFile file = path.empty() ? io::TensorFile{} : io::read_safetensors(path);
  const frontend::Model model = (path.empty() ? spec : fitted_to(spec, file)).check();
  const driver::Parameters& parameters = model.interface().parameters;
  return {model, std::make_shared<runtime::WeightStore>(
                     path.empty() ? driver::initial_values(parameters, seed)
                                  : saved_values(parameters, file))};
}

void record_axes(const driver::Axes& axes, io::TensorFile& file) {
  for (const auto& [name, size] : axes) {
    file.metadata[std::string(kAxisPrefix) + name] = std::to_string(size);
  }
}

driver::Axes recorded_axes(const io::TensorFile& file) {
  driver::Axes axes;
  for (const auto& [key, value] : file.metadata) {
    if (!key.starts_with(kAxisPrefix)) continue;
    axes[key.substr(kAxisPrefix.size())] = std::strtoll(value.c_str(), nullptr, 10);
  }
  return axes;
}

}  // namespace heed::toolkit
