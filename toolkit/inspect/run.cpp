#include "toolkit/inspect/run.h"

#include <fmt/core.h>
#include <algorithm>
#include "toolkit/data/io/npy.h"

namespace heed::toolkit {

runtime::Tensors read_inputs(const std::vector<std::string>& files,
                             const frontend::Interface& interface) {
  // A length under a wrong name must not pass for a stranger, or padding would be taken for data.
  const auto is_stranger = [&](const std::string& name) {
    return std::ranges::count(interface.inputs, name, &frontend::Input::name) == 0 &&
           std::ranges::count(interface.lengths, name) == 0 && name.find("length") == name.npos;
  };
  std::vector<std::string> strangers;
  runtime::Tensors arrays;
  for (const std::string& file : files) {
    runtime::Tensors more;
    const std::size_t equals = std::filesystem::exists(file) ? file.npos : file.find('=');
    if (equals != file.npos) {
      more[file.substr(0, equals)] = io::read_npy(file.substr(equals + 1));
    } else if (file.ends_with(".npy")) {
      const bool only = files.size() == 1 && interface.inputs.size() == 1;
      more[only ? interface.inputs[0].name : io::Path(file).stem().string()] = io::read_npy(file);
    } else {
      const io::TensorFile saved = io::read_safetensors(file);
      for (const auto& [name, tensor] : saved.tensors) {
        if (is_stranger(name)) strangers.push_back(name);
        more[name] = is_stranger(name) ? tensor : saved.readable(name);
      }
    }
    arrays.merge(more);
    if (!more.empty()) throw UserError(fmt::format("`{}` is given twice", more.begin()->first));
  }
  // The message for a missing input lists the others, among which may be its misspelt name.
  driver::require_inputs(arrays, interface);
  for (const std::string& name : strangers) arrays.erase(name);
  return arrays;
}

runtime::Tensors run_once(const ModelWithWeights& loaded, const RunOptions& options,
                          driver::Engine& engine) {
  driver::Function function(loaded.model, engine);
  driver::Request request{.outputs = function.usual_outputs()};
  for (const std::string& name : options.watched)
    request.outputs.push_back(ir::Port::watch(name).text());
  if (options.gradients) request.differentiated = function.differentiable();
  const driver::Call call{.inputs = read_inputs(options.inputs, loaded.model.interface()),
                          .weights = loaded.weights,
                          .key = options.seed};
  if (!options.interpret) return function.call(request, call).outputs;
  // The interpreter holds the parameters and their gradients in F64, and then copies the latter.
  driver::require_memory(loaded.model.interface().parameters, 8);
  return function.interpret(request, call);
}

}  // namespace heed::toolkit
