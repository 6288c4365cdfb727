// The C API's view of driver::Function: a spec that runs on the caller's arrays.
#include "driver/function.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "api/c/boundary.h"
#include "driver/compile.h"
#include "frontend/shipped.h"
#include "toolkit/flags/tables.h"
#include "toolkit/runs/saved_weights.h"

using namespace heed;

// Dense tensors, and the views of them that C sees.
struct heed_results {
  explicit heed_results(runtime::Tensors given) : tensors(std::move(given)) {
    for (auto& [name, tensor] : tensors) {
      const bool ids = tensor.type == runtime::DType::I32;
      tensor = dense(tensor, ids ? tensor.type : runtime::DType::F32);
      views.push_back({name.c_str(), ids ? HEED_I32 : HEED_F32, tensor.shape.size(),
                       tensor.shape.data(), tensor.data});
    }
  }
  heed_results(const heed_results&) = delete;
  heed_results& operator=(const heed_results&) = delete;

  runtime::Tensors tensors;
  std::vector<heed_tensor> views;
};

struct heed_function {
  heed_function(toolkit::ModelWithWeights loaded, const CompileOptions& machine)
      : engine(machine.with_usual(Precision::F32)),
        function(loaded.model, engine),
        weights(std::move(loaded.weights)) {}

  // Those that lie in a file are copied when they are first listed, since it may change.
  const heed_results& parameters() const {
    std::call_once(copied, [&] {
      runtime::Tensors values = weights->parameters();
      for (auto& [name, tensor] : values) {
        if (tensor.file != nullptr) tensor = clone(tensor, runtime::DType::F32);
      }
      listed.emplace(std::move(values));
    });
    return *listed;
  }

  driver::Engine engine;
  driver::Function function;
  std::shared_ptr<runtime::WeightStore> weights;
  mutable std::once_flag copied;
  mutable std::optional<heed_results> listed;
};

namespace {

using runtime::DType;

constexpr std::array kTypes{DType::F32, DType::I32, DType::F64, DType::I64};  // By heed_type.

constexpr std::size_t kMostAxes = 64;

heed_function compile(frontend::SourceFile source, const char* const* options) {
  driver::Spec spec{std::move(source)};
  CompileOptions machine = driver::usual_options();
  std::string weights_file;
  std::uint64_t seed = 1;
  flags::Flags table;
  flags::set_flag(table, spec.settings.overrides);
  table.text("--fn", "NAME", spec.settings.function, "");
  table.text("--weights", "FILE", weights_file, "");
  table.number("--seed", seed, 0, flags::kMany, "");
  flags::machine_flags(table, machine);
  api::apply(table, options);
  return {toolkit::check_with_weights(spec, weights_file, seed), machine};
}

runtime::Tensor view(const heed_tensor& tensor) {
  // C can put any number in an enum, which C++ may not read as one.
  unsigned type = 0;
  static_assert(sizeof type == sizeof tensor.type);
  std::memcpy(&type, &tensor.type, sizeof type);
  if (type >= kTypes.size() || tensor.rank > kMostAxes)
    throw UserError(fmt::format("`{}` has no valid type and rank", tensor.name));
  if (tensor.rank > 0)
    api::require_given(tensor.shape, fmt::format("the shape of `{}`", tensor.name));
  api::require_given(tensor.data, fmt::format("the data of `{}`", tensor.name));
  ir::Shape shape(tensor.shape, tensor.shape + tensor.rank);
  double elements = 1;
  for (const std::int64_t size : shape)
    elements *= static_cast<double>(std::max<std::int64_t>(size, 0));
  if (elements == 0 || elements > flags::kMany)
    throw UserError(
        fmt::format("`{}` cannot have the shape {}", tensor.name, runtime::describe(shape)));
  return {
      kTypes[type], std::move(shape), {}, static_cast<std::byte*>(const_cast<void*>(tensor.data))};
}

// Sorts the tensors into the call's inputs and parameters, and returns the outputs' gradients.
runtime::Tensors distribute(std::span<const heed_tensor> tensors, driver::Call& call) {
  runtime::Tensors given;
  for (const heed_tensor& tensor : tensors) {
    api::require_given(tensor.name, fmt::format("the name of `tensors[{}]`", given.size()));
    if (!given.emplace(tensor.name, view(tensor)).second)
      throw UserError(fmt::format("`{}` is given twice", tensor.name));
  }
  runtime::Tensors gradients;
  for (auto& [name, tensor] : given) {
    const ir::Port port = ir::Port::output(name);
    if (call.weights->parameters().contains(name)) {
      call.parameters[name] = std::move(tensor);
    } else if (port.is_gradient) {
      gradients[port.name] = std::move(tensor);
    } else {
      call.inputs[name] = std::move(tensor);
    }
  }
  return gradients;
}

runtime::Tensors run(heed_function& handle, std::span<const heed_tensor> tensors,
                     const char* const* options) {
  driver::Call call{.weights = handle.weights, .key = 1};
  const runtime::Tensors gradients = distribute(tensors, call);
  bool differentiate = false;
  std::vector<std::string> watched;
  flags::Flags table;
  table.flag("--grad", differentiate, "");
  table.list("--watch", "NAME,...", watched, "");
  table.number("--seed", call.key, 0, flags::kMany, "");
  api::apply(table, options);
  if (!gradients.empty() && !differentiate)
    throw UserError(fmt::format("`grad.{}` needs the option `grad`", gradients.begin()->first));

  driver::Function& function = handle.function;
  driver::Request request{.outputs = function.usual_outputs(), .deferred = !gradients.empty()};
  for (const std::string& name : watched) request.outputs.push_back(ir::Port::watch(name).text());
  for (const std::string& name : request.outputs) {
    if (request.deferred && !gradients.contains(name)) request.detached.insert(name);
  }
  if (differentiate) request.differentiated = function.differentiable();
  driver::Result result = function.call(request, call);
  if (request.deferred) result.outputs.merge(function.backward(*result.tape, gradients));
  return std::move(result.outputs);
}

}  // namespace

heed_error* heed_compile(const char* path_or_name, const char* const* options,
                         heed_function** function) {
  return api::hand_out(function, [&] {
    api::require_given(path_or_name, "`path_or_name`");
    return compile(frontend::find_spec(path_or_name), options);
  });
}

heed_error* heed_compile_text(const char* text, const char* const* options,
                              heed_function** function) {
  return api::hand_out(function, [&] {
    api::require_given(text, "`text`");
    return compile({"<text>", text}, options);
  });
}

const char* heed_function_warnings(const heed_function* function) {
  if (function == nullptr || function->function.model().warnings().empty()) return nullptr;
  return function->function.model().warnings().c_str();
}

const heed_tensor* heed_function_parameter(const heed_function* function, size_t index) try {
  return function == nullptr ? nullptr : heed_results_at(&function->parameters(), index);
} catch (const std::exception&) {
  return nullptr;
}

void heed_function_free(heed_function* function) { delete function; }

heed_error* heed_run(heed_function* function, const heed_tensor* tensors, size_t count,
                     const char* const* options, heed_results** results) {
  return api::hand_out(results, [&] {
    api::require_given(function, "`function`");
    if (count > 0) api::require_given(tensors, "`tensors`");
    return run(*function, {tensors, count}, options);
  });
}

const heed_tensor* heed_results_at(const heed_results* results, size_t index) {
  return results != nullptr && index < results->views.size() ? &results->views[index] : nullptr;
}

const heed_tensor* heed_results_find(const heed_results* results, const char* name) {
  if (results == nullptr || name == nullptr) return nullptr;
  const auto found = std::ranges::find(results->views, std::string_view(name), &heed_tensor::name);
  return found == results->views.end() ? nullptr : &*found;
}

void heed_results_free(heed_results* results) { delete results; }
