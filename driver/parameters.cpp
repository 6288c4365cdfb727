#include "driver/parameters.h"

#include <fmt/core.h>
#include "runtime/memory.h"
#include "runtime/random.h"

namespace heed::driver {
namespace {

double draw(const frontend::Initialiser& from, runtime::Random& random) {
  using Kind = frontend::Initialiser::Kind;
  if (from.kind == Kind::Uniform) return from.first + (from.second - from.first) * random.uniform();
  return from.kind == Kind::Normal ? from.first + from.second * random.normal() : from.first;
}

}  // namespace

Parameters trained(Parameters parameters) {
  std::erase_if(parameters, [](const frontend::Parameter& parameter) { return parameter.frozen; });
  return parameters;
}

std::int64_t parameter_count(const Parameters& parameters) {
  std::int64_t count = 0;
  for (const auto& parameter : parameters) count += ir::element_count(parameter.shape);
  return count;
}

void differentiate_only(ir::Graph& graph, const std::set<std::string>& names) {
  for (ir::Node& node : graph.nodes) {
    if (auto* parameter = std::get_if<ir::op::Parameter>(&node.op))
      parameter->frozen = !names.contains(parameter->name);
    if (auto* input = std::get_if<ir::op::Input>(&node.op))
      input->frozen = !names.contains(input->name);
  }
}

void initialise(const frontend::Parameter& parameter, std::uint64_t seed, std::span<float> values) {
  runtime::Random random(parameter.name, {seed});
  for (float& value : values) value = static_cast<float>(draw(parameter.initialiser, random));
}

runtime::Tensors initial_values(const Parameters& parameters, std::uint64_t seed) {
  require_memory(parameters, 2);  // Programs pack a second copy.
  runtime::Tensors values;
  for (const frontend::Parameter& parameter : parameters) {
    const runtime::Tensor& tensor = values[parameter.name] =
        runtime::allocate(runtime::DType::F32, parameter.shape);
    initialise(parameter, seed, tensor.floats());
  }
  return values;
}

void require_memory(const Parameters& parameters, int copies, int trained_copies) {
  const std::int64_t count = parameter_count(parameters);
  const double needed =
      sizeof(float) * (static_cast<double>(count) * copies +
                       static_cast<double>(parameter_count(trained(parameters))) * trained_copies);
  const double usable = runtime::usable_bytes();
  if (needed <= usable) return;
  throw UserError(fmt::format(
      "the model's {} parameters need {:.1f} GiB for this, but there is {:.1f} GiB of memory; make "
      "an axis smaller with --set",
      count, needed / runtime::kGibibyte, usable / runtime::kGibibyte));
}

}  // namespace heed::driver
