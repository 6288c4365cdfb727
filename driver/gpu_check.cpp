#include "driver/gpu_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "backend/cache.h"
#include "ir/compiled.h"
#include "ir/text.h"
#include "runtime/cuda/device.h"
#include "runtime/executable.h"
#include "runtime/random.h"

namespace heed::driver {
namespace {

using namespace ir;

// Rounding may send an argmax or a comparison the other way, which a right program will not do on
// every batch.
constexpr std::uint64_t kTries = 3;

// An id that every table has.
std::int64_t id_limit(const Graph& graph) {
  std::int64_t limit = 1 << 20;
  for (const Node& node : graph.nodes) {
    if (node.is<op::Gather>()) limit = std::min(limit, graph[node.operands[0]].type.shape[0]);
    if (node.is<op::Scatter>()) limit = std::min(limit, node.type.shape[0]);
  }
  return limit;
}

runtime::Inputs random_inputs(const Graph& graph, std::uint64_t seed, std::int32_t longest,
                              bool positive) {
  runtime::Inputs inputs{{3}, {}, seed};
  for (std::size_t i = 0; i < graph.lengths.size(); ++i) {
    std::vector<std::int32_t> lengths{longest, 1, (longest + 1) / 2};
    std::ranges::rotate(lengths, lengths.begin() + static_cast<int>(i % 3));
    inputs.batch.lengths.push_back(lengths);
  }
  runtime::Random random("check", {seed});
  const std::int64_t ids = id_limit(graph);
  for (const Node& node : graph.nodes) {
    if (!node.is<op::Input, op::Parameter>()) continue;
    const auto* input = node.as<op::Input>();
    runtime::Tensors& given = node.is_cotangent() ? inputs.cotangents : inputs.tensors;
    const runtime::Tensor& array = given[input != nullptr ? input->name : node.port()->name] =
        runtime::zeros(runtime::DType::F64, runtime::padded_shape(graph, inputs.batch, node.type));
    // Weights of this size keep each layer's output as large as its input.
    const double size = input == nullptr && node.type.shape.size() > 1
                            ? 1 / std::sqrt(static_cast<double>(node.type.shape.back()))
                            : 1;
    // A lone number is often a rate or a norm.
    const bool is_positive = positive || array.shape.empty();
    for (double& value : array.doubles()) {
      value = node.type.element == Element::I32
                  ? static_cast<double>(random.below(ids))
                  : size * (is_positive ? random.uniform() : 2 * random.uniform() - 1);
    }
  }
  return inputs;
}

bool has_numbers(const runtime::Tensors& arrays) {
  return std::ranges::any_of(arrays, [](const auto& entry) {
    return std::ranges::any_of(entry.second.doubles(), [](double x) { return std::isfinite(x); });
  });
}

bool is_finite(const runtime::Tensors& arrays) {
  return std::ranges::all_of(arrays, [](const auto& entry) {
    return std::ranges::all_of(entry.second.doubles(), [](double x) { return std::isfinite(x); });
  });
}

// Says how one output differs; nothing if none does. An output that is nearly zero is judged beside
// the others, and beside the inputs, since it may be their rounding and nothing else.
std::string difference(const runtime::Tensors& got, const runtime::Tensors& wanted,
                       double tolerance) {
  std::map<std::string, std::pair<double, double>> squares;  // Of the error, and of the output.
  double whole = 0;
  for (const auto& [name, array] : wanted) {
    auto& [error, size] = squares[name];
    const std::span<double> values = got.at(name).doubles();
    const std::span<double> right = array.doubles();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isfinite(right[i])) continue;
      error += (values[i] - right[i]) * (values[i] - right[i]);
      size += right[i] * right[i];
    }
    whole += size;
  }
  for (const auto& [name, sums] : squares) {
    const double scale = std::sqrt(sums.second) + 0.01 * std::sqrt(whole) + 0.05;
    if (!(std::sqrt(sums.first) <= tolerance * scale))
      return fmt::format("`{}` is off by {:.2g} of its size", name, std::sqrt(sums.first) / scale);
  }
  return "";
}

}  // namespace

void check_against_processor(const std::shared_ptr<const Compiled>& compiled, const Graph& graph,
                             const CompileOptions& options) {
  const runtime::cuda::Device& device = *find_device(options);
  const backend::ObjectCache verdict(
      options.cache, print(compiled->plan),
      fmt::format("checked on {} {} {} {}", device.name, device.multiprocessors,
                  device.driver_version, options.gradients && runtime::cuda::blas() != nullptr));
  if (verdict.load()) return;

  const bool exact = resolved(options).operands() == Element::F32;
  CompileOptions for_host = options;
  for_host.gpu.reset();
  for_host.announce = false;
  for_host.precision = exact ? Precision::F32 : Precision::BF16;
  const std::shared_ptr<const Compiled> reference = compile(graph, for_host);
  runtime::ThreadPool pool(runtime::available_cores());
  runtime::Executable executable(compiled, pool);
  std::int32_t longest = 5;
  bool positive = false;
  std::string differs;
  for (std::uint64_t seed = 0; seed < kTries;) {
    const runtime::Inputs inputs = random_inputs(compiled->plan.graph, seed, longest, positive);
    runtime::Tensors wanted;
    try {
      wanted = evaluate(reference, inputs, pool);
    } catch (const runtime::OutsideTable&) {
      // A table of positions may be short. If random inputs can never be in range, as where they
      // are indices themselves, there is nothing to compare.
      if (std::exchange(longest, 1) == 1) return;
      continue;
    }
    // A logarithm or a root may need positive inputs.
    if (!is_finite(wanted) && !std::exchange(positive, true)) continue;
    for (const Port& port : options.unchecked) wanted.erase(port.text());
    if (!has_numbers(wanted)) return;
    // The first run launches each kernel, and the second replays them as a graph.
    const auto run = [&] {
      return difference(evaluate(executable, inputs), wanted, exact ? 1e-3 : 5e-2);
    };
    differs = run();
    if (differs.empty()) differs = run();
    if (differs.empty()) return verdict.save({});
    ++seed;
  }
  throw std::runtime_error(fmt::format(
      "the {} and the processor disagree on a small batch ({}), so Heed will not run this program "
      "on it; use --device cpu, and please report this with the spec and the driver's version",
      device.name, differs));
}

}  // namespace heed::driver
