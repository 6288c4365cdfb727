// Weights, calls on arrays, and training on the caller's batches.
#include "driver/function.h"

#include <bit>

#include "api/python/bindings.h"
#include "driver/compile.h"
#include "toolkit/decode/id_predictor.h"
#include "toolkit/flags/tables.h"
#include "toolkit/train/trainer.h"

namespace heed::python {
namespace {

using runtime::Weights;

// Borrows OpenMP's threads, given the address of its GOMP_parallel, which every runtime of it has.
runtime::ThreadPool::Lender lender_at(std::uintptr_t address) {
  if (address == 0) return {};
  using Body = std::function<void()>;
  using Parallel = void (*)(void (*)(const Body*), const Body*, unsigned threads, unsigned flags);
  return [parallel = std::bit_cast<Parallel>(address)](int threads, const Body& body) {
    parallel([](const Body* each) { (*each)(); }, &body, threads, 0);
  };
}

struct Callable {
  Callable(const Checked& spec, const Options& options, std::uintptr_t openmp)
      : machine(machine_of(options)),
        engine(machine.with_usual(Precision::F32), false, lender_at(openmp)),
        function(spec.model, engine) {}

  Precision fast_precision() const { return machine.precision.value_or(Precision::Auto); }

  CompileOptions machine = runtime::usual_options();
  runtime::Engine engine;
  runtime::Function function;
};

runtime::Request make_request(const Callable& self, bool training, const Strings& outputs,
                              const std::set<std::string>& differentiated, bool deferred,
                              const std::set<std::string>& detached, bool fast) {
  return {.mode = training ? frontend::Mode::Train : frontend::Mode::Score,
          .outputs = outputs,
          .differentiated = differentiated,
          .deferred = deferred,
          .detached = detached,
          .precision = fast ? std::optional(self.fast_precision()) : std::nullopt};
}

// `allocate(shape, is_ids)` gives the address of an array on the function's GPU, which the caller
// keeps alive; or it is None, and results are in main memory.
runtime::Allocator allocator_of(const Callable& self, nb::handle allocate) {
  if (allocate.is_none()) return runtime::allocate;
  return [allocate, device = self.engine.device()](ir::Element element, const ir::Shape& shape) {
    std::uintptr_t address = 0;
    const bool is_ids = element == ir::Element::I32;
    with_gil([&] { address = nb::cast<std::uintptr_t>(allocate(shape, is_ids)); });
    runtime::Tensor tensor = runtime::view_floats(std::bit_cast<float*>(address), shape);
    if (is_ids) tensor.type = "I32";
    tensor.device = device;
    return tensor;
  };
}

// What the caller allocated comes back as its address and its shape.
nb::dict hand_back(const runtime::Tensors& results, nb::handle allocate) {
  if (allocate.is_none()) return to_arrays(results);
  nb::dict places;
  for (const auto& [name, tensor] : results)
    places[name.c_str()] = nb::make_tuple(std::bit_cast<std::uintptr_t>(tensor.data), tensor.shape);
  return places;
}

// Makes Heed's later work wait for what the caller's stream has been given, or the reverse.
void order(const Callable& self, std::uintptr_t stream, bool caller_first) {
  const runtime::cuda::Device& device = *self.engine.device();
  auto* theirs = std::bit_cast<runtime::cuda::Handle>(stream);
  caller_first ? device.order(theirs, device.stream()) : device.order(device.stream(), theirs);
}

// The parameters are either a dict of arrays, or Weights that have the given version.
nb::tuple call(Callable& self, const runtime::Request& request, const nb::dict& inputs,
               nb::handle parameters, std::optional<std::uint64_t> version, std::uint64_t key,
               nb::handle allocate) {
  const runtime::Call call{.inputs = to_tensors(inputs),
                           .parameters = version ? tensors_of(nb::cast<const Weights&>(parameters))
                                                 : to_tensors(nb::cast<nb::dict>(parameters)),
                           .version = version,
                           .key = key,
                           .allocator = allocator_of(self, allocate)};
  const runtime::Result result = without_gil([&] { return self.function.call(request, call); });
  using Held = std::shared_ptr<runtime::Tape>;
  const auto release = [](void* held) noexcept { delete static_cast<Held*>(held); };
  return nb::make_tuple(hand_back(result.outputs, allocate),
                        nb::capsule(new Held(result.tape), release));
}

nb::dict backward(Callable& self, const nb::capsule& tape, const nb::dict& gradients,
                  nb::handle allocate) {
  const auto& held = *static_cast<std::shared_ptr<runtime::Tape>*>(tape.data());
  require(held != nullptr, "a backward pass follows a deferred call");
  const runtime::Tensors given = to_tensors(gradients);
  const runtime::Allocator allocator = allocator_of(self, allocate);
  return hand_back(
      without_gil([&] { return self.function.backward(*held, given, false, allocator); }),
      allocate);
}

void make_weights(Weights* self, const Checked& spec, std::optional<std::uint64_t> seed) {
  runtime::require_memory(spec.model.interface().parameters, 2);
  new (self) Weights(spec.model.interface().parameters);
  if (seed) self->initialise(*seed);
}

// Nothing changes unless all of it can be loaded.
void load(Weights& self, const io::TensorFile& file, bool whole) {
  Weights loaded = copy_of(self);
  for (std::size_t i = 0; i < self.parameters().size(); ++i) {
    if (whole || file.tensors.contains(self.parameters()[i].name)) loaded.load(i, file);
  }
  self.assign(loaded);
  self.upload();
}

void require_outside_runs(const std::string& path) {
  if (runtime::is_run_file(path))
    throw UserError(path + " is part of a run, which only `Trained.save` may replace");
}

void save(const Weights& self, const Checked& spec, const std::string& path) {
  require_outside_runs(path);
  io::TensorFile file;
  self.download();
  self.add_to(file);
  runtime::record_axes(spec.model.interface().axes, file);
  io::write_safetensors(path, file);
}

void make_trainer(runtime::Trainer* self, Callable& callable, Weights& weights,
                  const Options& given) {
  runtime::TrainOptions options;
  flags::Flags table;
  flags::update_flags(table, options);
  table.number("--steps", options.steps, 1, flags::kMany, "");
  table.number("--seed", options.seed, 0, flags::kMany, "");
  table.apply(to_settings(given));
  new (self) runtime::Trainer(callable.function, weights, callable.engine, options,
                              callable.fast_precision());
}

std::pair<bool, double> step(runtime::Trainer& self, const nb::dict& inputs,
                             std::optional<double> rate) {
  const runtime::Tensors given = to_tensors(inputs);
  const auto [applied, loss] = without_gil([&] { return self.step(given, rate); });
  return {applied, loss};
}

void make_predictor(runtime::IdPredictor* self, Callable& callable, const Weights& weights) {
  new (self) runtime::IdPredictor(callable.function.model(), weights, callable.engine);
}

// Each example's ids and warning, and whether they are a batch.
nb::tuple predict(runtime::IdPredictor& self, const nb::dict& inputs, const Options& given) {
  runtime::PredictOptions options;
  flags::Flags table;
  flags::batch_flag(table, options);
  flags::beam_flags(table, options);
  flags::sampling_flags(table, options);
  table.apply(to_settings(given));
  const runtime::Tensors tensors = to_tensors(inputs);
  const auto answers = without_gil([&] { return self.predict(tensors, options, SignalPoll()); });
  nb::list each;
  for (const runtime::Answer& answer : answers.each)
    each.append(nb::make_tuple(answer.predictions[0].ids, answer.warning));
  return nb::make_tuple(each, answers.batched);
}

}  // namespace

Weights copy_of(const Weights& weights) {
  Weights copy(weights.parameters());
  weights.download();
  copy.assign(weights);
  return copy;
}

void bind_function(nb::module_& module) {
  const nb::call_guard<ReleasedGil> released;
  nb::class_<Weights>(module, "Weights")
      .def("__init__", make_weights, nb::arg(), nb::arg().none(), released)
      .def("arrays", [](const Weights& self) { return to_arrays(tensors_of(self)); })
      .def("move_to",
           [](Weights& self, const Callable& user) { self.move_to(user.engine.device()); })
      .def("load", load, released)
      .def("save", save, released);
  module.def("require_outside_runs", require_outside_runs);
  module.def("to_host", [](nb::handle array) {
    return to_numpy(runtime::to_array(to_tensor(array, "an array")));
  });
  const nb::class_<runtime::Request> request(module, "Request");
  nb::class_<Callable>(module, "Function")
      .def(nb::init<const Checked&, const Options&, std::uintptr_t>(), released)
      .def("usual_outputs", [](const Callable& self) { return self.function.usual_outputs(); })
      .def("differentiable", [](const Callable& self) { return self.function.differentiable(); })
      .def("request", make_request)
      .def("call", call, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg().none())
      .def("backward", backward, nb::arg(), nb::arg(), nb::arg().none())
      .def("order", order);
  nb::class_<runtime::IdPredictor>(module, "Predictor")
      .def("__init__", make_predictor, nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), released)
      .def("refresh", &runtime::IdPredictor::refresh, released)
      .def("predict", predict);
  nb::class_<runtime::Trainer>(module, "Trainer")
      .def("__init__", make_trainer, nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), released)
      .def("step", step, nb::arg(), nb::arg().none())
      .def_rw("updates", &runtime::Trainer::updates)
      .def("blocks", [](runtime::Trainer& self) {
        nb::dict blocks;
        for (auto& [name, block] : self.state())
          blocks[name.c_str()] = nb::cast(block, nb::rv_policy::reference_internal, nb::find(self));
        return blocks;
      });
}

}  // namespace heed::python
