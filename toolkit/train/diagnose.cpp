// Walks from a bad output to bad operands until there are none. It follows positions, not only
// nodes, since every node of a loop is bad from the step after the first goes wrong. An infinity
// that nothing depends on, as in a mask, is never blamed.
#include "toolkit/train/diagnose.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "ir/elementwise.h"
#include "passes/pipeline.h"
#include "runtime/interpreter.h"
#include "toolkit/data/text/unicode.h"

namespace heed::toolkit {
namespace {

using Point = std::map<ir::IndexId, std::int64_t>;

struct Element {
  ir::Value value = 0;
  Point point;
  double number = 0;
};

class Tracer {
 public:
  Tracer(const ir::Graph& graph, const runtime::Tensors& values) : graph_(graph), values_(values) {}

  // The first bad element of the value that agrees with `near` on the rows that both have.
  std::optional<Element> bad(ir::Value value, const Point& near) const {
    const runtime::Tensor& array = values_.at(std::to_string(value));
    const ir::Type& type = graph_[value].type;
    const std::vector<ir::IndexId> order = runtime::array_order(type.rows);
    const std::span<double> numbers = array.doubles();
    for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
      if (std::abs(numbers[i]) <= std::numeric_limits<float>::max()) continue;
      Element element{value, {}, numbers[i]};
      std::int64_t row = i / ir::element_count(type.shape);
      bool agrees = true;
      for (std::size_t axis = order.size(); axis-- > 0; row /= array.shape[axis]) {
        const std::int64_t coordinate = element.point[order[axis]] = row % array.shape[axis];
        agrees = agrees && (!near.contains(order[axis]) || near.at(order[axis]) == coordinate);
      }
      if (agrees) return element;
    }
    return std::nullopt;
  }

  Element origin(Element element) const {
    std::set<std::pair<ir::Value, Point>> seen;
    while (const std::optional<Element> earlier = cause(element)) {
      if (!seen.emplace(earlier->value, earlier->point).second) break;
      element = *earlier;
    }
    return element;
  }

 private:
  std::optional<Element> cause(const Element& effect) const {
    const ir::Node& node = graph_[effect.value];
    Point near = effect.point;
    if (const auto* carry = node.as<ir::op::Carry>()) near[carry->index] += carry->reverse ? 1 : -1;
    if (node.is<ir::op::Softmax, ir::op::SoftmaxGrad, ir::op::Rename, ir::op::Past,
                ir::op::PastGrad>()) {
      near.clear();  // These read other positions.
    }
    for (const ir::Value operand : node.operands) {
      if (graph_[operand].is<ir::op::Constant>()) continue;
      if (std::optional<Element> found = bad(operand, near)) return found;
    }
    return std::nullopt;
  }

  const ir::Graph& graph_;
  const runtime::Tensors& values_;
};

std::string describe(const ir::Node& node, double number) {
  std::string what = "a value";
  if (const auto* map = node.as<ir::op::Map>()) {
    what = fmt::format("the result of `{}`", ir::elementwise(map->function).name);
  }
  if (const auto* parameter = node.as<ir::op::Parameter>()) {
    what = fmt::format("the parameter `{}`", parameter->name);
  } else if (!node.name.empty()) {
    what = fmt::format("`{}`, {},", node.name, what);
  }
  return fmt::format("{} is {}", what, std::isnan(number) ? "NaN" : fmt::format("{:g}", number));
}

std::string source_line(const driver::Spec& spec, const frontend::Model& model,
                        const ir::Graph& graph, ir::Location where) {
  std::vector<frontend::SourceFile> files = model.sources();
  for (const frontend::SourceFile& file :
       spec.settings.library.value_or(frontend::builtin_library()))
    files.push_back(file);
  std::string line;
  for (const frontend::SourceFile& file : files) {
    if (where.line == 0 || !graph.files[where.file].ends_with(file.path)) continue;
    const std::vector<std::string> lines = text::split(file.text, '\n');
    if (where.line <= std::ssize(lines))
      line = fmt::format("\n{:5} | {}", where.line, lines[where.line - 1]);
  }
  return line;
}

}  // namespace

std::string diagnose(const driver::Spec& spec, const frontend::Model& model,
                     const ir::Graph& forward, const runtime::Inputs& inputs) {
  ir::Graph graph = passes::unoptimised(forward, {.gradients = true});
  const std::vector<ir::Output> outputs = std::exchange(graph.outputs, {});
  for (ir::Value value = 0; value < graph.size(); ++value) {
    graph.outputs.push_back({ir::Port::result(std::to_string(value)), value});
  }
  const runtime::Tensors values = interpret(graph, inputs);
  const Tracer tracer(graph, values);
  for (const ir::Output& output : outputs) {
    const std::optional<Element> bad = tracer.bad(output.value, {});
    if (!bad) continue;
    const Element first = tracer.origin(*bad);
    const ir::Node& node = graph[first.value];
    const char* stage = output.port.is_gradient ? "in the gradient, " : "";
    return fmt::format("the first value to go wrong is at {}: {}{}{}", graph.describe(node.where),
                       stage, describe(node, first.number),
                       source_line(spec, model, graph, node.where));
  }
  return "a value leaves the range of f32, though float64 computes the step";
}

}  // namespace heed::toolkit
