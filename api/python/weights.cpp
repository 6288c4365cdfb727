// A model's weights: making, loading, copying and saving them.
#include "api/python/bindings.h"
#include "toolkit/runs/run_directory.h"

namespace heed::python {
namespace {

void from_seed(Weights* self, const Checked& spec, std::uint64_t seed) {
  const driver::Parameters& parameters = spec.model.interface().parameters;
  new (self) Weights{
      parameters, std::make_shared<runtime::WeightStore>(driver::initial_values(parameters, seed))};
}

// Tensors that lie in a file stay there. The caller's own arrays are copied, as it may change them.
void from_file(Weights* self, const Checked& spec, const io::TensorFile& file) {
  const driver::Parameters& parameters = spec.model.interface().parameters;
  runtime::Tensors values = toolkit::saved_values(parameters, file);
  for (auto& [name, tensor] : values) {
    if (tensor.file == nullptr) tensor = clone(tensor, runtime::DType::F32);
  }
  new (self) Weights{parameters, std::make_shared<runtime::WeightStore>(values)};
}

// Nothing changes unless all of it can be loaded.
void load(const Weights& self, const io::TensorFile& file, bool whole) {
  runtime::Tensors values;
  for (const frontend::Parameter& parameter : self.parameters) {
    if (whole || file.tensors.contains(parameter.name))
      values[parameter.name] = clone(toolkit::saved_value(parameter, file), runtime::DType::F32);
  }
  self.store->replace(values);
}

nb::dict arrays(const Weights& self) {
  nb::dict copies;
  for (const auto& [name, tensor] : self.store->parameters())
    copies[name.c_str()] = copy_to_numpy(tensor);
  return copies;
}

void require_outside_runs(const std::string& path) {
  if (toolkit::is_run_file(path))
    throw UserError(path + " is part of a run, which only `Trained.save` may replace");
}

void save(const Weights& self, const Checked& spec, const std::string& path) {
  require_outside_runs(path);
  io::TensorFile file{self.store->parameters()};
  toolkit::record_axes(spec.model.interface().axes, file);
  io::write_safetensors(path, file);
}

}  // namespace

void bind_weights(nb::module_& module) {
  const nb::call_guard<ReleasedGil> released;
  nb::class_<Weights>(module, "Weights")
      .def("__init__", from_seed, released)
      .def("__init__", from_file, released)
      .def("arrays", arrays)
      .def("load", load, released)
      .def("save", save, released);
  module.def("require_outside_runs", require_outside_runs);
}

}  // namespace heed::python
