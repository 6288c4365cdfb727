// Fixes a spec's settings from saved weights and runs.
#include "toolkit/runs/spec.h"

#include <cstdlib>
#include <string_view>
#include <utility>

namespace heed::runtime {
namespace {

constexpr std::string_view kAxisPrefix = "axis.";

}  // namespace

Spec with_axes(Spec spec, const Axes& axes) {
  if (axes.empty()) return spec;
  const Axes declared = spec.check().interface().axes;
  auto& overrides = spec.settings.overrides;
  for (const auto& [name, size] : axes) {
    // Later overrides win.
    if (declared.contains(name)) overrides.emplace(overrides.begin(), name, std::to_string(size));
  }
  return spec;
}

Spec fitted_to(Spec spec, const io::TensorFile& weights) {
  spec = with_axes(std::move(spec), recorded_axes(weights));
  spec.settings.weight_shapes = io::shapes(weights);
  return spec;
}

std::pair<frontend::Model, Weights> check_with_weights(const Spec& spec, const std::string& path,
                                                       std::uint64_t seed, int copies) {
  const io::TensorFile file = path.empty() ? io::TensorFile{} : io::read_safetensors(path);
  const frontend::Model model = (path.empty() ? spec : fitted_to(spec, file)).check();
  require_memory(model.interface().parameters, copies);
  Weights weights(model.interface().parameters);
  path.empty() ? weights.initialise(seed) : weights.load(file);
  return {model, std::move(weights)};
}

void record_axes(const Axes& axes, io::TensorFile& file) {
  for (const auto& [name, size] : axes) {
    file.metadata[std::string(kAxisPrefix) + name] = std::to_string(size);
  }
}

Axes recorded_axes(const io::TensorFile& file) {
  Axes axes;
  for (const auto& [key, value] : file.metadata) {
    if (!key.starts_with(kAxisPrefix)) continue;
    axes[key.substr(kAxisPrefix.size())] = std::strtoll(value.c_str(), nullptr, 10);
  }
  return axes;
}

}  // namespace heed::runtime
