// Compiles a program for each kind of call, and keeps what backward passes need.
#include "driver/function.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "driver/program.h"
#include "ir/builder.h"
#include "ir/compiled.h"
#include "passes/cost_model.h"
#include "toolkit/decode/network.h"

namespace heed::runtime {
namespace {

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) != 0;
}

ir::Graph requested_graph(const frontend::Model& model, const Request& request) {
  std::vector<std::string> watched;
  for (const std::string& name : request.outputs) {
    if (name.starts_with(kWatchPrefix)) watched.push_back(name.substr(kWatchPrefix.size()));
  }
  ir::Graph graph = model.graph(request.mode, watched, lists(request.outputs, "logits"));
  const bool needs_loss = !request.differentiated.empty() && !request.deferred;
  std::erase_if(graph.outputs, [&](const ir::Output& output) {
    return !lists(request.outputs, output.name) && !(needs_loss && output.name == "loss");
  });
  ir::Builder builder(graph);
  for (ir::Output& output : graph.outputs) {
    if (request.detached.contains(output.name) &&
        graph[output.value].type.element == ir::Element::F32)
      output.value = builder.map(ir::Function::Detach, {output.value});
  }
  for (ir::Node& node : graph.nodes) {
    if (auto* parameter = std::get_if<ir::op::Parameter>(&node.op))
      parameter->frozen = !request.differentiated.contains(parameter->name);
    if (auto* input = std::get_if<ir::op::Input>(&node.op))
      input->frozen = !request.differentiated.contains(input->name);
  }
  return graph;
}

template <class Names>
void require_known(const Names& wanted, const Names& known, const char* what) {
  for (const std::string& name : wanted) {
    if (std::ranges::count(known, name) != 0) continue;
    throw UserError(fmt::format("there is no {} `{}`; there are {}", what, name,
                                known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "))));
  }
}

// Results lose the batch axis that their inputs were given.
Tensors as_given(Tensors outputs, const Arguments& arguments, const ir::Graph& graph) {
  for (const ir::Output& output : graph.outputs) {
    const auto found = outputs.find(output.name);
    if (!arguments.batched && found != outputs.end() && !graph[output.value].type.rows.empty())
      found->second = without_batch(found->second);
  }
  return outputs;
}

bool is_gradient(const Tensors::value_type& output) { return output.first.starts_with("grad."); }

}  // namespace

class Tape {
 public:
  std::shared_ptr<Program> program;
  Arguments arguments;
  std::uint64_t key = 0;
  std::optional<Program::Pass>
      pass;  // Until a backward pass uses it up. It goes before the program.
};

Function::Function(frontend::Model model, Engine& engine)
    : model_(std::move(model)), engine_(engine) {
  const frontend::Interface& interface = model_.interface();
  for (const ir::Output& output : model_.graph(frontend::Mode::Run).outputs) {
    if (output.name != "cross_entropy" || !interface.target.empty())
      usual_outputs_.push_back(output.name);
  }
  outputs_ = usual_outputs_;
  if (!interface.target.empty()) outputs_.emplace_back("logits");
  for (const frontend::Watch& watch : interface.watches)
    outputs_.push_back(std::string(kWatchPrefix) + watch.name);
}

std::set<std::string> Function::differentiable() const {
  std::set<std::string> names;
  for (const frontend::Parameter& parameter : model_.interface().parameters) {
    if (!parameter.frozen) names.insert(parameter.name);
  }
  for (const frontend::Input& input : model_.interface().inputs) {
    if (input.vocabulary.empty()) names.insert(input.name);
  }
  return names;
}

const std::shared_ptr<Program>& Function::program(Request request, const BatchShape& batch) {
  const bool gradients = !request.differentiated.empty();
  const bool long_sequences =
      gradients && std::ranges::any_of(batch.lengths, [](const auto& lengths) {
        return passes::cost::recomputes_attention(std::ranges::max(lengths));
      });
  if (request.outputs.empty()) request.outputs = usual_outputs_;
  const std::pair key(request, long_sequences);
  if (const auto found = programs_.find(key); found != programs_.end()) return found->second;

  require_known(request.outputs, outputs_, "output");
  std::set<std::string> known = differentiable();
  for (const frontend::Parameter& parameter : model_.interface().parameters)
    known.insert(parameter.name);
  require_known(request.differentiated, known, "parameter or float input");
  CompileOptions options = engine_.options();
  options.gradients = options.input_gradients = gradients;
  options.cotangents = request.deferred;
  options.long_sequences = long_sequences;
  options.in_place = true;
  options.precision = request.precision ? request.precision : options.precision;
  auto made = std::make_shared<Program>(model_, compile(requested_graph(model_, request), options),
                                        engine_.pool());
  return programs_[key] = std::move(made);
}

void Function::require_reachable(const Tensors& tensors) const {
  for (const auto& [name, tensor] : tensors) {
    if (tensor.device == nullptr || tensor.device == engine_.device()) continue;
    throw UserError(fmt::format("`{0}` is on cuda:{1}; move it, or compile with --device cuda:{1}",
                                name, tensor.device->number));
  }
}

Result Function::call(const Request& request, const Call& call) {
  require_reachable(call.inputs);
  require_reachable(call.parameters);
  Tape tape{.arguments = check_arguments(call.inputs, call.parameters, model_.interface()),
            .key = call.key};
  tape.arguments.allocator = call.allocator;
  const std::scoped_lock lock(mutex_);
  tape.program = program(request, tape.arguments.batch);
  tape.pass = tape.program->forward(tape.arguments, call.version, call.key, call.destinations);
  Result result{as_given(tape.pass->outputs, tape.arguments, tape.program->graph()),
                tape.arguments.batch};
  if (!request.deferred) return result;
  std::erase_if(result.outputs, is_gradient);
  result.tape = std::make_shared<Tape>(std::move(tape));
  return result;
}

Tensors Function::backward(Tape& tape, const Tensors& gradients, bool zeros,
                           const Allocator& allocator) {
  require_reachable(gradients);
  const std::scoped_lock lock(mutex_);
  tape.arguments.allocator = allocator;
  Program::Pass pass = tape.pass ? *std::exchange(tape.pass, {})
                                 : tape.program->forward(tape.arguments, {}, tape.key, {});
  Tensors made = tape.program->backward(pass, tape.arguments, gradients);
  std::erase_if(pass.outputs, std::not_fn(is_gradient));
  if (zeros) made.merge(pass.outputs);
  return as_given(std::move(made), tape.arguments, tape.program->graph());
}

Tensors tensors_of(const Weights& weights, const std::string& prefix) {
  Tensors tensors;
  for (const frontend::Parameter& parameter : weights.parameters()) {
    auto* values = reinterpret_cast<float*>(weights.view_of(tensors.size()).data);
    Tensor& tensor = tensors[prefix + parameter.name] = view_floats(values, parameter.shape);
    tensor.device = weights.device();
  }
  return tensors;
}

}  // namespace heed::runtime
