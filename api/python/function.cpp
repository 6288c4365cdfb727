// Calls and search on arrays, and training on the caller's batches.
#include "driver/function.h"

#include <bit>
#include <tuple>

#include "api/python/bindings.h"
#include "driver/compile.h"
#include "toolkit/decode/jit_model.h"
#include "toolkit/decode/prompts.h"
#include "toolkit/flags/tables.h"
#include "toolkit/train/trainer.h"

namespace heed::python {
namespace {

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
      : spec(spec.spec),
        machine(machine_of(options)),
        engine(machine.with_usual(Precision::F32), false, lender_at(openmp)),
        function(spec.model, engine) {}

  Precision fast_precision() const { return machine.precision.value_or(Precision::Auto); }

  driver::Spec spec;
  CompileOptions machine;
  driver::Engine engine;
  driver::Function function;
};

driver::Request make_request(const Callable& self, bool training, const Strings& outputs,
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
driver::Allocator allocator_of(const Callable& self, nb::handle allocate) {
  if (allocate.is_none()) return runtime::allocate;
  return [allocate, device = self.engine.device()](runtime::DType type, const ir::Shape& shape) {
    std::uintptr_t address = 0;
    const bool is_ids = type == runtime::DType::I32;
    with_gil([&] { address = nb::cast<std::uintptr_t>(allocate(shape, is_ids)); });
    return runtime::Tensor{type, shape, {}, std::bit_cast<std::byte*>(address), nullptr, device};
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

// The parameters are either a dict of arrays, or Weights.
nb::tuple call(Callable& self, const driver::Request& request, const nb::dict& inputs,
               nb::handle parameters, std::uint64_t key, nb::handle allocate) {
  driver::Call call{
      .inputs = to_tensors(inputs), .key = key, .allocator = allocator_of(self, allocate)};
  if (nb::isinstance<Weights>(parameters)) {
    call.weights = nb::cast<const Weights&>(parameters).store;
  } else {
    call.parameters = to_tensors(nb::cast<nb::dict>(parameters));
  }
  const driver::Result result = without_gil([&] { return self.function.call(request, call); });
  using Held = std::shared_ptr<driver::Tape>;
  const auto release = [](void* held) noexcept { delete static_cast<Held*>(held); };
  return nb::make_tuple(hand_back(result.outputs, allocate),
                        nb::capsule(new Held(result.tape), release));
}

nb::dict backward(Callable& self, const nb::capsule& tape, const nb::dict& gradients,
                  nb::handle allocate) {
  const auto& held = *static_cast<std::shared_ptr<driver::Tape>*>(tape.data());
  require(held != nullptr, "a backward pass follows a deferred call");
  const runtime::Tensors given = to_tensors(gradients);
  const driver::Allocator allocator = allocator_of(self, allocate);
  return hand_back(
      without_gil([&] { return self.function.backward(*held, given, false, allocator); }),
      allocate);
}

void make_trainer(toolkit::Trainer* self, Callable& callable, const Weights& weights,
                  const Options& given) {
  toolkit::TrainOptions options;
  flags::Flags table;
  flags::update_flags(table, options);
  table.number("--steps", options.steps, 1, flags::kMany, "");
  table.number("--seed", options.seed, 0, flags::kMany, "");
  table.apply(to_settings(given));
  new (self) toolkit::Trainer(callable.spec, callable.function.model(), weights.store,
                              callable.engine, options, callable.fast_precision());
}

using StepTuple = std::tuple<double, bool, std::string>;

StepTuple step(toolkit::Trainer& self, const nb::dict& inputs, std::optional<double> rate) {
  const runtime::Tensors given = to_tensors(inputs);
  const auto [loss, skipped, cause] = without_gil([&] { return self.step(given, rate); });
  return {loss, skipped, cause};
}

std::optional<StepTuple> flush(toolkit::Trainer& self, std::optional<double> rate) {
  const std::optional<toolkit::Trainer::Step> taken = self.flush(rate);
  return taken ? std::optional(StepTuple{taken->loss, taken->skipped, taken->cause}) : std::nullopt;
}

std::optional<Weights> averaged(toolkit::Trainer& self, const Weights& like) {
  const std::shared_ptr<runtime::WeightStore> store = self.averaged();
  return store ? std::optional(Weights{like.parameters, store}) : std::nullopt;
}

void make_generator(toolkit::Generator* self, Callable& callable, const Weights& weights) {
  new (self) toolkit::Generator({toolkit::jit_model(callable.function.model(), weights.store,
                                                    toolkit::kUntrainedLengths, callable.engine)},
                                callable.machine.threads);
}

// Each example's ids and warning, and whether they are a batch.
nb::tuple predict(toolkit::Generator& self, const Callable& callable, const nb::dict& inputs,
                  const Options& given) {
  toolkit::PredictOptions options;
  flags::Flags table;
  flags::batch_flag(table, options);
  flags::beam_flags(table, options);
  flags::sampling_flags(table, options);
  table.apply(to_settings(given));
  if (options.replace_unknown)
    throw UserError("`replace_unknown` copies words, and so needs a loaded run's text");
  const toolkit::Prompts prompts =
      toolkit::prompts_of(to_tensors(inputs), callable.function.model().interface());
  nb::list each;
  for (const toolkit::Generated& result :
       without_gil([&] { return self.generate(prompts.each, options, {}, SignalPoll()); }))
    each.append(nb::make_tuple(result.candidates.empty() ? text::Ids() : result.candidates[0].ids,
                               result.warning));
  return nb::make_tuple(each, prompts.batched);
}

}  // namespace

void bind_function(nb::module_& module) {
  const nb::call_guard<ReleasedGil> released;
  module.def("to_host",
             [](nb::handle array) { return copy_to_numpy(to_tensor(array, "an array")); });

  const nb::class_<driver::Request> request(module, "Request");
  nb::class_<Callable>(module, "Function")
      .def(nb::init<const Checked&, const Options&, std::uintptr_t>(), released)
      .def("usual_outputs", [](const Callable& self) { return self.function.usual_outputs(); })
      .def("differentiable", [](const Callable& self) { return self.function.differentiable(); })
      .def("request", make_request)
      .def("call", call, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("backward", backward, nb::arg(), nb::arg(), nb::arg().none())
      .def("order", order);
  nb::class_<toolkit::Generator>(module, "Generator")
      .def("__init__", make_generator, nb::keep_alive<1, 2>(), released)
      .def("predict", predict);

  nb::class_<toolkit::Trainer>(module, "Trainer")
      .def("__init__", make_trainer, nb::keep_alive<1, 2>(), released)
      .def("step", step, nb::arg(), nb::arg().none())
      .def("flush", flush, nb::arg().none(), released)
      .def("averaged", averaged, released)
      .def("updates", &toolkit::Trainer::updates)
      .def("state", [](toolkit::Trainer& self) { return to_arrays(self.state()); })
      .def("restore",
           [](toolkit::Trainer& self, const nb::dict& state) { self.restore(to_tensors(state)); });
}

}  // namespace heed::python
