// Each finite difference runs the whole model twice, so it probes directions, not single elements.
#include "toolkit/inspect/gradcheck.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "passes/pipeline.h"
#include "runtime/interpreter.h"
#include "runtime/random.h"
#include "toolkit/inspect/shrink.h"

namespace heed::toolkit {
namespace {

using Vector = std::vector<double>;

constexpr std::int64_t kLeastWidth = 6;
constexpr double kStep = 1e-6;
constexpr double kJitter = 0.02;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}
double norm(const Vector& a) { return std::sqrt(dot(a, a)); }

// NaN stays, so that it fails the comparison with any tolerance.
double relative(double error, double scale) { return error == 0 ? 0 : error / scale; }
double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

// A few examples of different lengths, one of them 1.
runtime::Inputs random_inputs(const frontend::Interface& interface, std::uint64_t seed) {
  runtime::Inputs inputs{{3}, {}, seed};
  for (int i = 0; i < std::ssize(interface.lengths); ++i)
    inputs.batch.lengths.push_back({3 + i % 2, 1 + i % 2, 2 - i % 2});
  for (const frontend::Input& input : interface.inputs) {
    ir::Shape shape{inputs.batch.size};
    for (const int length : input.lengths) shape.push_back(inputs.batch.longest(length));
    shape.insert(shape.end(), input.shape.begin(), input.shape.end());
    runtime::Random random("input " + input.name, {seed});
    const runtime::Tensor& tensor = inputs.tensors[input.name] =
        runtime::allocate(runtime::DType::F64, shape);
    for (double& value : tensor.doubles())
      value = input.vocabulary.empty()
                  ? random.normal()
                  : static_cast<double>(random.below(interface.axes.at(input.vocabulary)));
  }
  return inputs;
}

// The loss alone, with each stop_gradient held at its present value, as the gradient takes it.
ir::Graph loss_graph(ir::Graph graph, runtime::Inputs& inputs) {
  ir::Graph held = graph;
  held.outputs.clear();
  for (ir::Value value = 0; value < graph.size(); ++value) {
    if (!graph[value].applies(ir::Function::Detach)) continue;
    held.outputs.push_back({ir::Port::result("held " + std::to_string(value)), value});
    graph.nodes[value].op = ir::op::Input{held.outputs.back().port.name};
    graph.nodes[value].operands.clear();
  }
  inputs.tensors.merge(interpret(passes::unoptimised(held, {}), inputs));
  std::erase_if(graph.outputs,
                [](const ir::Output& output) { return output.port != ir::Port::loss(); });
  return passes::unoptimised(graph, {});
}

// The gradient's own direction finds an error of scale; a random one finds what it leaves out.
double finite_difference_error(const ir::Graph& loss, runtime::Inputs& inputs,
                               const std::string& name, const Vector& gradient) {
  const std::span<double> values = inputs.tensors.at(name).doubles();
  const Vector centre(values.begin(), values.end());
  Vector signs(values.size());
  runtime::Random random("probe " + name, {inputs.key});
  for (double& sign : signs) sign = random.below(2) == 0 ? -1 : 1;
  Vector along = gradient;
  const double size = norm(gradient);
  for (double& element : along) element = relative(element, size);

  double worst = 0;
  for (const Vector* direction : {&along, &signs}) {
    // Long enough to rise above rounding, and short enough to step over few kinks.
    const double step = kStep / std::sqrt(std::max(1.0, norm(*direction)));
    const auto loss_at = [&](double offset) {
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = centre[i] + offset * (*direction)[i];
      return interpret(loss, inputs).begin()->second.doubles()[0];
    };
    const double slope = (loss_at(step) - loss_at(-step)) / (2 * step);
    worst = worse(worst, std::abs(slope - dot(gradient, *direction)));
  }
  std::ranges::copy(centre, values.begin());
  return worst;
}

// An input may be padded further than its gradient is.
Vector padded_like(const runtime::Tensor& gradient, const runtime::Tensor& input) {
  const runtime::Tensor padded = runtime::zeros(runtime::DType::F64, input.shape);
  copy(gradient, padded.corner(gradient.shape));
  return to_doubles(padded);
}

// All in F64, so that they can be moved by very little.
runtime::Inputs inputs_to_check(const ModelWithWeights& loaded, const RunOptions& options) {
  const frontend::Interface& interface = loaded.model.interface();
  driver::require_memory(interface.parameters, 8);
  runtime::Inputs inputs = options.inputs.empty()
                               ? random_inputs(interface, options.seed)
                               : runtime::Inputs(driver::check_arguments(
                                     read_inputs(options.inputs, interface), interface));
  for (auto& [name, tensor] : inputs.tensors) tensor = dense(tensor, runtime::DType::F64);
  for (const auto& [name, parameter] : loaded.weights->parameters()) {
    const runtime::Tensor& tensor = inputs.tensors[name] = clone(parameter, runtime::DType::F64);
    // Biases of 0 and gains of 1 would hide mistakes.
    runtime::Random random("jitter " + name, {options.seed});
    for (double& value : tensor.doubles())
      value = static_cast<float>(value + (options.weights.empty() ? kJitter * random.normal() : 0));
  }
  return inputs;
}

CheckReport check(const driver::Spec& spec, const RunOptions& options, driver::Engine& engine) {
  const ModelWithWeights loaded = check_with_weights(spec, options.weights, options.seed);
  runtime::Inputs inputs = inputs_to_check(loaded, options);
  const ir::Graph graph = loaded.model.graph(frontend::Mode::Train);
  CompileOptions how = engine.options();
  how.gradients = how.input_gradients = true;
  runtime::Tensors exact = interpret(passes::unoptimised(graph, driver::resolved(how)), inputs);
  exact.erase(ir::Port::cross_entropy().text());
  if (!std::isfinite(exact.at(ir::Port::loss().text()).doubles()[0])) {
    throw UserError(
        "the loss is not finite on these values; give others with --input or --weights");
  }
  const runtime::Tensors compiled = evaluate(driver::compile(graph, how), inputs, engine.pool());
  const ir::Graph loss = loss_graph(graph, inputs);

  double whole = 0;
  for (const auto& [name, tensor] : exact) {
    if (ir::Port::output(name).is_gradient) whole = std::hypot(whole, norm(to_doubles(tensor)));
  }
  CheckReport report{{},
                     1e-4,
                     driver::resolved(how).operands() != ir::Element::F32 ? 3e-2 : 1e-4,
                     loaded.model.interface().axes};
  for (const auto& [name, tensor] : exact) {
    const ir::Port port = ir::Port::output(name);
    const Vector right = to_doubles(tensor);
    CheckRow row{port.is_gradient ? port.name : name};
    const double scale = norm(right) + (port.is_gradient ? whole / 100 : 0);
    Vector difference = to_doubles(compiled.at(name));
    std::ranges::transform(difference, right, difference.begin(), std::minus());
    row.compiled_error = relative(norm(difference), scale);
    if (port.is_gradient) {
      const Vector padded = padded_like(tensor, inputs.tensors.at(row.name));
      row.finite_difference_error =
          relative(finite_difference_error(loss, inputs, row.name, padded), scale);
    }
    row.passed = row.compiled_error <= report.compiled_tolerance &&
                 row.finite_difference_error.value_or(0) <= report.finite_difference_tolerance;
    report.rows.push_back(std::move(row));
  }
  return report;
}

}  // namespace

CheckReport gradcheck(const driver::Spec& spec, const RunOptions& options, driver::Engine& engine) {
  if (options.full_size || !options.weights.empty()) return check(spec, options, engine);
  // A table that is read at computed places may need more rows, which only running it shows.
  const driver::Axes full = spec.check().interface().axes;
  for (std::int64_t least = kLeastWidth;; least *= 4) {
    const driver::Spec small = shrink(spec, least, !options.inputs.empty());
    try {
      return check(small, options, engine);
    } catch (const runtime::OutsideTable&) {
      if (std::ranges::all_of(full, [&](const auto& axis) { return axis.second <= least; })) throw;
    }
  }
}

}  // namespace heed::toolkit
