// Compiles a program for each kind of call, and keeps what backward passes need.
#include "driver/function.h"

#include <fmt/format.h>
#include <algorithm>
#include "driver/parameters.h"
#include "ir/builder.h"
#include "passes/cost_model.h"
#include "passes/pipeline.h"
#include "runtime/cuda/device.h"
#include "runtime/interpreter.h"

namespace heed::driver {
namespace {

using ir::Port;

template <class Names>
void require_known(const Names& wanted, const Names& known, const char* what) {
  for (const std::string& name : wanted) {
    if (std::ranges::count(known, name) != 0) continue;
    throw UserError(fmt::format("there is no {} `{}`; there are {}", what, name,
                                known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "))));
  }
}

CompileOptions options_for(const Request& request, CompileOptions options) {
  options.gradients = options.input_gradients = !request.differentiated.empty();
  options.cotangents = request.deferred;
  options.in_place = true;
  if (request.precision) options.precision = request.precision;
  return options;
}

runtime::Tensors parameters_of(const Call& call) {
  runtime::Tensors all = call.parameters;
  if (call.weights)
    all.insert(call.weights->parameters().begin(), call.weights->parameters().end());
  return all;
}

}  // namespace

class Tape {
 public:
  std::shared_ptr<Function::Variant> variant;
  Arguments arguments;
  std::shared_ptr<runtime::WeightStore> weights;  // Null if the parameters were lent.
  runtime::Tensors lent;
  runtime::Tensors outputs;
  // It holds the forward pass's values until a backward pass uses them up.
  std::unique_ptr<runtime::Pool<runtime::Executable>::Loan> arena;
};

Function::Function(frontend::Model model, Engine& engine)
    : model_(std::move(model)), engine_(engine) {
  const frontend::Interface& interface = model_.interface();
  for (const ir::Output& output : model_.graph(frontend::Mode::Run).outputs) {
    if (output.port != Port::cross_entropy() || !interface.target.empty())
      usual_outputs_.push_back(output.port.text());
  }
  outputs_ = usual_outputs_;
  if (!interface.target.empty()) outputs_.push_back(Port::logits().text());
  for (const frontend::Watch& watch : interface.watches)
    outputs_.push_back(Port::watch(watch.name).text());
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

ir::Graph Function::graph_for(Request request) const {
  if (request.outputs.empty()) request.outputs = usual_outputs_;
  require_known(request.outputs, outputs_, "output");
  std::set<std::string> known = differentiable();
  for (const frontend::Parameter& parameter : model_.interface().parameters)
    known.insert(parameter.name);
  require_known(request.differentiated, known, "parameter or float input");

  std::set<Port> wanted;
  std::vector<std::string> watched;
  for (const std::string& name : request.outputs) {
    const Port& port = *wanted.insert(Port::output(name)).first;
    if (port.role == Port::Role::Watch) watched.push_back(port.name);
  }
  if (!request.differentiated.empty() && !request.deferred) wanted.insert(Port::loss());
  ir::Graph graph = model_.graph(request.mode, watched, wanted.contains(Port::logits()));
  std::erase_if(graph.outputs,
                [&](const ir::Output& output) { return !wanted.contains(output.port); });

  ir::Builder builder(graph);
  for (ir::Output& output : graph.outputs) {
    if (request.detached.contains(output.port.text()) &&
        graph[output.value].type.element == ir::Element::F32)
      output.value = builder.map(ir::Function::Detach, {output.value});
  }
  differentiate_only(graph, request.differentiated);
  return graph;
}

std::shared_ptr<Function::Variant> Function::variant_for(const Request& request,
                                                         const runtime::BatchShape& batch) {
  const bool long_sequences =
      !request.differentiated.empty() && passes::cost::recomputes_attention(batch.longest());
  const std::pair key(request, long_sequences);
  if (const auto found = variants_.find(key); found != variants_.end()) return found->second;
  auto made = std::make_shared<Variant>();
  made->program = engine_.build(graph_for(request), [&](CompileOptions& options) {
    options = options_for(request, options);
    options.long_sequences = long_sequences;
  });
  return variants_[key] = made;
}

// The store does not keep the caller's arrays alive. Their tape does, for as long as they are used.
void Function::lend(const runtime::Tensors& parameters, bool changed) {
  const auto is_same = [](const auto& a, const auto& b) { return a.second.data == b.second.data; };
  if (!changed && std::ranges::equal(parameters, lent_->parameters(), is_same)) return;
  runtime::Tensors borrowed = parameters;
  for (auto& [name, tensor] : borrowed) tensor.owner = nullptr;
  lent_->replace(borrowed);
}

runtime::Tensors Function::bind_outputs(runtime::Executable& executable, const Arguments& arguments,
                                        bool backward, const Allocator& allocator) const {
  const ir::Graph& graph = executable.graph();
  runtime::Tensors outputs;
  for (const ir::Output& output : graph.outputs) {
    const runtime::PortHandle port = executable.port(output.port);
    if (executable.is_backward(port) != backward) continue;
    const ir::Type& type = graph[output.value].type;
    const runtime::Tensor tensor =
        make_output(graph, output, arguments, model_.interface(), allocator);
    executable.bind(port, tensor.view(type.shape.size()));
    outputs[output.port.text()] = as_given(tensor, type, arguments);
  }
  return outputs;
}

void Function::forward(Tape& tape, const Allocator& allocator) {
  if (!tape.weights) lend(tape.lent, true);
  const std::shared_ptr<runtime::WeightStore>& weights = tape.weights ? tape.weights : lent_;
  auto arena = std::make_unique<runtime::Pool<runtime::Executable>::Loan>(
      tape.variant->arenas, tape.variant->program, engine_.pool(), weights);
  runtime::Executable& executable = **arena;
  executable.use(weights);
  executable.load(tape.arguments);
  tape.outputs = bind_outputs(executable, tape.arguments, false, allocator);
  engine_.pool().assemble([&] { executable.run(tape.arguments.key); });
  tape.arena = std::move(arena);
}

Result Function::call(const Request& request, const Call& call) {
  require_reachable(call.inputs, engine_.device());
  require_reachable(call.parameters, engine_.device());
  const auto tape = std::make_shared<Tape>();
  tape->arguments = check_arguments(call.inputs, model_.interface());
  tape->arguments.key = call.key;
  if (call.parameters.empty()) tape->weights = call.weights;
  if (!tape->weights) tape->lent = check_parameters(parameters_of(call), model_.interface());

  const std::scoped_lock lock(mutex_);
  tape->variant = variant_for(request, tape->arguments.batch);
  forward(*tape, call.allocator);
  if (!request.deferred) return {std::move(tape->outputs)};
  // The gradients that no cotangent reaches are there already, but belong to the backward pass.
  runtime::Tensors outputs = tape->outputs;
  std::erase_if(outputs, [](const auto& output) { return Port::output(output.first).is_gradient; });
  return {std::move(outputs), tape};
}

runtime::Tensors Function::interpret(const Request& request, const Call& call) const {
  require(!request.deferred, "the interpreter keeps no tape");
  const Arguments arguments = check_arguments(call.inputs, model_.interface());
  runtime::Inputs inputs{arguments.batch, parameters_of(call), call.key};
  inputs.tensors.insert(arguments.tensors.begin(), arguments.tensors.end());
  const ir::Graph graph =
      passes::unoptimised(graph_for(request), resolved(options_for(request, engine_.options())));
  runtime::Tensors outputs = runtime::interpret(graph, inputs);
  for (const ir::Output& output : graph.outputs) {
    runtime::Tensor& tensor = outputs.at(output.port.text());
    tensor = as_given(pad_like_inputs(tensor, graph, output, arguments, model_.interface()),
                      graph[output.value].type, arguments);
  }
  return outputs;
}

runtime::Tensors Function::backward(Tape& tape, const runtime::Tensors& gradients, bool zeros,
                                    const Allocator& allocator) {
  require_reachable(gradients, engine_.device());
  const std::scoped_lock lock(mutex_);
  if (!tape.arena) forward(tape, allocator);
  runtime::Executable& executable = **tape.arena;
  runtime::Inputs given;
  for (const auto& [name, gradient] : gradients) {
    const auto output = tape.outputs.find(name);
    if (output == tape.outputs.end())
      throw UserError(fmt::format("there is no output `{0}` for `grad.{0}`", name));
    const std::optional<runtime::PortHandle> port = executable.find(Port::output(name).gradient());
    if (!port) continue;
    if (gradient.shape != output->second.shape) {
      throw UserError(fmt::format("`{}` has the shape {}, but its gradient has {}", name,
                                  runtime::describe(output->second.shape),
                                  runtime::describe(gradient.shape)));
    }
    const bool lacks_batch =
        !tape.arguments.batched && !executable.graph()[port->value].type.rows.empty();
    given.cotangents[name] = lacks_batch ? gradient.with_batch() : gradient;
  }
  // Another call may have lent other parameters since.
  if (!tape.weights) lend(tape.lent, false);
  runtime::Tensors made = bind_outputs(executable, tape.arguments, true, allocator);
  const auto arena = std::move(tape.arena);
  engine_.pool().assemble([&] { executable.backward(given); });
  for (auto& [name, output] : std::exchange(tape.outputs, {})) {
    if (zeros && Port::output(name).is_gradient) made[name] = std::move(output);
  }
  return made;
}

}  // namespace heed::driver
