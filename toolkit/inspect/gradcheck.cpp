// Each finite difference runs the whole model twice, so it probes directions, not single elements.
#include "toolkit/inspect/gradcheck.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "passes/pipeline.h"
#include "runtime/interpreter.h"
#include "runtime/random.h"
#include "toolkit/inspect/feeds.h"
#include "toolkit/inspect/shrink.h"

namespace heed::runtime {
namespace {

using Vector = std::vector<double>;

constexpr std::int64_t kLeastWidth = 6;
constexpr double kStep = 1e-6;
constexpr double kJitter = 0.02;
constexpr std::string_view kGradient = "grad.";

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}
double norm(const Vector& a) { return std::sqrt(dot(a, a)); }

// NaN stays, so that it fails the comparison with any tolerance.
double relative(double error, double scale) { return error == 0 ? 0 : error / scale; }
double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

// The loss alone, with each stop_gradient held at its present value, as the gradient takes it.
ir::Graph loss_graph(ir::Graph graph, Feed& feed) {
  ir::Graph held = graph;
  held.outputs.clear();
  for (ir::Value value = 0; value < graph.size(); ++value) {
    if (!graph[value].applies(ir::Function::Detach)) continue;
    held.outputs.push_back({"held " + std::to_string(value), value});
    graph.nodes[value].op = ir::op::Input{held.outputs.back().name};
    graph.nodes[value].operands.clear();
  }
  feed.arrays.merge(interpret(passes::unoptimised(held, {}), feed));
  std::erase_if(graph.outputs, [](const ir::Output& output) { return output.name != "loss"; });
  return passes::unoptimised(graph, {});
}

// The gradient's own direction finds an error of scale; a random one finds what it leaves out.
double finite_difference_error(const ir::Graph& loss, Feed& feed, const std::string& name,
                               const Vector& gradient) {
  Vector& values = feed.arrays.at(name).values;
  const Vector centre = values;
  Vector signs(values.size());
  Random random("probe " + name, {feed.key});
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
      return interpret(loss, feed).at("loss").values[0];
    };
    const double slope = (loss_at(step) - loss_at(-step)) / (2 * step);
    worst = worse(worst, std::abs(slope - dot(gradient, *direction)));
  }
  values = centre;
  return worst;
}

// An input may be padded further than its gradient is.
Vector padded_like(const Array& gradient, const Array& input) {
  Vector padded(input.values.size());
  for (std::int64_t i = 0; i < std::ssize(gradient.values); ++i) {
    std::int64_t at = 0;
    std::int64_t stride = 1;
    std::int64_t rest = i;
    for (std::size_t axis = gradient.shape.size(); axis-- > 0; stride *= input.shape[axis]) {
      at += rest % gradient.shape[axis] * stride;
      rest /= gradient.shape[axis];
    }
    padded[at] = gradient.values[i];
  }
  return padded;
}

CheckReport check(const Spec& spec, const RunOptions& options, Engine& engine) {
  const bool fresh = options.weights.empty();
  Loaded loaded = load_parameters(spec, options.weights, options.seed);
  // Biases of 0 and gains of 1 would hide mistakes.
  for (auto& [name, array] : loaded.parameters) {
    Random random("jitter " + name, {options.seed});
    for (double& value : array.values)
      value = static_cast<float>(value + (fresh ? kJitter * random.normal() : 0));
  }
  const frontend::Interface& interface = loaded.model.interface();
  Feed feed = options.inputs.empty()
                  ? random_feed(interface, options.seed)
                  : make_feed(read_inputs(options.inputs, interface), interface).feed;
  feed.arrays.merge(loaded.parameters);

  const ir::Graph graph = loaded.model.graph(frontend::Mode::Train);
  CompileOptions how = engine.options();
  how.gradients = how.input_gradients = true;
  Arrays exact = interpret(passes::unoptimised(graph, resolved(how)), feed);
  exact.erase("cross_entropy");
  if (!std::isfinite(exact.at("loss").values[0])) {
    throw UserError(
        "the loss is not finite on these values; give others with --input or --weights");
  }
  const Arrays compiled = evaluate(compile(graph, how), feed, engine.pool());
  const ir::Graph loss = loss_graph(graph, feed);

  double whole = 0;
  for (const auto& [name, array] : exact) {
    if (name.starts_with(kGradient)) whole = std::hypot(whole, norm(array.values));
  }
  CheckReport report{
      {}, 1e-4, resolved(how).operands() != ir::Element::F32 ? 3e-2 : 1e-4, interface.axes};
  for (const auto& [name, array] : exact) {
    const bool gradient = name.starts_with(kGradient);
    CheckRow row{gradient ? name.substr(kGradient.size()) : name};
    const double scale = norm(array.values) + (gradient ? whole / 100 : 0);
    Vector difference = compiled.at(name).values;
    std::ranges::transform(difference, array.values, difference.begin(), std::minus());
    row.compiled_error = relative(norm(difference), scale);
    if (gradient) {
      const Vector padded = padded_like(array, feed.arrays.at(row.name));
      row.finite_difference_error =
          relative(finite_difference_error(loss, feed, row.name, padded), scale);
    }
    row.passed = row.compiled_error <= report.compiled_tolerance &&
                 row.finite_difference_error.value_or(0) <= report.finite_difference_tolerance;
    report.rows.push_back(std::move(row));
  }
  return report;
}

}  // namespace

CheckReport gradcheck(const Spec& spec, const RunOptions& options, Engine& engine) {
  if (options.full_size || !options.weights.empty()) return check(spec, options, engine);
  // A table that is read at computed places may need more rows, which only running it shows.
  const Axes full = spec.check().interface().axes;
  for (std::int64_t least = kLeastWidth;; least *= 4) {
    const Spec small = shrink(spec, least, !options.inputs.empty());
    try {
      return check(small, options, engine);
    } catch (const OutsideTable&) {
      if (std::ranges::all_of(full, [&](const auto& axis) { return axis.second <= least; })) throw;
    }
  }
}

}  // namespace heed::runtime
