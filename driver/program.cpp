#include "driver/program.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <list>

#include "ir/compiled.h"
#include "passes/pipeline.h"
#include "runtime/memory.h"
#include "toolkit/data/io/tensor.h"

namespace heed::runtime {
namespace {

void bind_array(Executable& executable, Side side, const std::string& name, const Tensor& tensor,
                const ir::Shape& features) {
  const auto rows = std::span(tensor.strides).first(tensor.strides.size() - features.size());
  executable.bind(side, name,
                  View{tensor.data, {rows.begin(), rows.end()}, tensor.device != nullptr});
}

Tensor zeroed(Tensor tensor) {
  const std::size_t bytes = ir::element_count(tensor.shape) * 4;
  if (tensor.device != nullptr) {
    tensor.device->fill(tensor.data, std::byte{0}, bytes);
  } else {
    std::memset(tensor.data, 0, bytes);
  }
  return tensor;
}

// Outputs are as long as the inputs are, though no example may be.
std::int64_t padded_length(int length, const Arguments& arguments,
                           const frontend::Interface& interface) {
  std::int64_t padded = 0;
  for (const frontend::Input& input : interface.inputs) {
    for (std::size_t axis = 0; axis < input.lengths.size(); ++axis) {
      if (input.lengths[axis] == length)
        padded = std::max(padded, arguments.inputs.at(input.name).shape[1 + axis]);
    }
  }
  return padded;
}

}  // namespace

Program::Program(frontend::Model model, std::shared_ptr<const ir::Compiled> compiled,
                 ThreadPool& pool)
    : model_(std::move(model)),
      compiled_(std::move(compiled)),
      graph_(compiled_->plan.graph),
      pool_(pool),
      original_(compiled_, pool) {}

void Program::pack(Executable& executable, const Arguments& arguments, bool unchanged) {
  std::vector<const std::byte*> places;
  for (const frontend::Parameter& parameter : model_.interface().parameters) {
    const Tensor& tensor = arguments.parameters[places.size()];
    bind_array(executable, Side::Input, parameter.name, tensor, parameter.shape);
    places.push_back(tensor.data);
  }
  if (unchanged && places == packed_from_) return;
  packed_from_.reset();
  packed_version_.reset();
  pool_.assemble([&] { executable.prepare(); });
  packed_from_ = std::move(places);
}

Tensor Program::make_output(const ir::Output& output, const Arguments& arguments) const {
  const ir::Type& type = graph_[output.value].type;
  const BatchShape& batch = arguments.batch;
  const auto input = std::ranges::find_if(
      arguments.inputs, [&](const auto& each) { return output.name == "grad." + each.first; });
  ir::Shape shape;
  bool padded = false;
  for (const ir::IndexId id : array_order(type.rows)) {
    const ir::Index& index = graph_.indices[id];
    shape.push_back(id == ir::kBatch ? batch.size
                    : input != arguments.inputs.end()
                        ? input->second.shape[shape.size()]
                        : padded_length(index.length, arguments, model_.interface()));
    padded |= id != ir::kBatch &&
              (index.parent || std::ranges::min(batch.lengths[index.length]) < shape.back());
  }
  shape.insert(shape.end(), type.shape.begin(), type.shape.end());
  double bytes = 4;
  for (const std::int64_t size : shape) bytes *= static_cast<double>(size);
  if (bytes > 1 << 30 && bytes > usable_bytes()) {
    throw UserError(fmt::format("`{}` would be {}, which is {:.1f} GiB, and does not fit in memory",
                                output.name, io::describe(shape), bytes / kGibibyte));
  }
  const Tensor made = arguments.allocator(type.element, shape);
  return padded ? zeroed(made) : made;
}

Tensors Program::bind_outputs(Executable& executable, const Arguments& arguments,
                              const Tensors& destinations, bool late) const {
  Tensors outputs;
  for (const ir::Output& output : graph_.outputs) {
    if (executable.is_late(output.name) != late) continue;
    const auto given = destinations.find(output.name);
    const Tensor& tensor = outputs[output.name] =
        given != destinations.end() ? given->second : make_output(output, arguments);
    bind_array(executable, Side::Output, output.name, tensor, graph_[output.value].type.shape);
  }
  return outputs;
}

Program::Pass Program::forward(const Arguments& arguments, std::optional<std::uint64_t> version,
                               std::uint64_t key, const Tensors& destinations) {
  Pass pass{.loan = std::make_unique<Pool<Fork>::Loan>(forks_, *this)};
  Executable& executable = pass.executable();
  executable.resize(arguments.batch);
  pack(executable, arguments, version && version == packed_version_);
  packed_version_ = version;
  for (const frontend::Input& input : model_.interface().inputs)
    bind_array(executable, Side::Input, input.name, arguments.inputs.at(input.name), input.shape);
  pass.outputs = bind_outputs(executable, arguments, destinations, false);
  pool_.assemble([&] { executable.run(key); });
  return pass;
}

Tensors Program::backward(Pass& pass, const Arguments& arguments, const Tensors& gradients) {
  for (const auto& [name, gradient] : gradients) {
    if (!pass.outputs.contains(name))
      throw UserError(fmt::format("there is no output `{0}` for `grad.{0}`", name));
  }
  Executable& executable = pass.executable();
  std::list<Tensor> seeds;
  for (const ir::Output& output : graph_.outputs) {
    const std::string name = passes::seed_name(output.name);
    if (!executable.has(Side::Input, name)) continue;
    const ir::Shape& features = graph_[output.value].type.shape;
    const Tensor& value = pass.outputs.at(output.name);
    require(gradients.contains(output.name), "an output has a gradient unless it is detached");
    const Tensor& given = gradients.at(output.name);
    const bool lacks_batch = !arguments.batched && !graph_[output.value].type.rows.empty();
    const ir::Shape wanted = (lacks_batch ? without_batch(value) : value).shape;
    if (given.shape != wanted) {
      throw UserError(fmt::format("`{}` has the shape {}, but its gradient has {}", output.name,
                                  io::describe(wanted), io::describe(given.shape)));
    }
    const Tensor seed = conform(given, ir::Element::F32, features.size());
    bind_array(executable, Side::Input, name,
               seeds.emplace_back(lacks_batch ? with_batch(seed) : seed), features);
  }
  // Another call may have packed other parameters since.
  pack(executable, arguments, true);
  Tensors made = bind_outputs(executable, arguments, {}, true);
  pool_.assemble([&] { executable.resume(); });
  pass.loan.reset();
  return made;
}

}  // namespace heed::runtime
