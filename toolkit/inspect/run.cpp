#include "toolkit/inspect/run.h"

#include <fmt/core.h>
#include <algorithm>
#include "toolkit/data/io/npy.h"

namespace heed::toolkit {

runtime::Tensors read_inputs(const std::vector<std::string>& files,
                             const frontend::Interface& interface) {
  const auto is_wanted = [&](const std::string& name) {
    return std::ranges::any_of(interface.inputs, [&](const frontend::Input& input) {
      return name == input.name || (name == input.name + ".length" && !input.lengths.empty());
    });
  };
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
      for (const auto& [name, tensor] : saved.tensors)
        more[name] = is_wanted(name) ? saved.readable(name) : tensor;
    }
    arrays.merge(more);
    if (!more.empty()) throw UserError(fmt::format("`{}` is given twice", more.begin()->first));
  }
  // The message for a missing input lists the others, among which may be its misspelt name.
  driver::require_inputs(arrays, interface);
  std::erase_if(arrays, [&](const auto& entry) { return !is_wanted(entry.first); });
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
