// `heed train`, reporting to Python's callbacks.
#include <exception>

#include "api/python/bindings.h"
#include "driver/compile.h"
#include "toolkit/flags/config.h"
#include "toolkit/flags/tables.h"
#include "toolkit/train/train.h"

namespace heed::python {
namespace {

using toolkit::Status;

nb::tuple to_python(const Status& status, toolkit::Metric metric) {
  const auto& validation = status.validation;
  return nb::make_tuple(status.epoch, status.epoch_share, status.steps, status.skipped,
                        status.train_loss, status.rate, status.tokens_per_second, status.best_step,
                        validation ? std::optional(validation->loss) : std::nullopt,
                        validation && metric != toolkit::Metric::Perplexity
                            ? std::optional(validation->metric)
                            : std::nullopt);
}

// Once steps have been taken, what Python raises waits until they are saved.
class Listener {
 public:
  template <class Work>
  void guard(const Work& work) {
    if (raised_) return;
    try {
      work();
    } catch (const nb::python_error&) {
      if (!started_) throw;
      raised_ = std::current_exception();
    }
  }
  template <class Value>
  void tell(nb::handle callback, const Value& value) {
    if (callback.is_none()) return;
    guard([&] { with_gil([&] { callback(value()); }); });
  }
  void poll() {
    guard([&] { signals_(); });
  }
  void start() { started_ = true; }
  const std::exception_ptr& raised() const { return raised_; }

 private:
  SignalPoll signals_;
  bool started_ = false;
  std::exception_ptr raised_;
};

// Returns the folder and the last status, and what was raised meanwhile or None.
nb::tuple train(const std::string& path, const std::optional<std::string>& text,
                const Options& given, nb::handle on_note, nb::handle on_warning, nb::handle on_step,
                nb::handle on_report) {
  driver::Spec spec{source_of(path, text)};
  toolkit::TrainOptions options;
  CompileOptions machine = machine_of({});
  flags::Flags table;
  flags::set_flag(table, spec.settings.overrides);
  flags::training_flags(table, options);
  flags::machine_flags(table, machine);
  table.apply(flags::with_config(table, to_settings(given)));

  Listener listener;
  toolkit::Monitor monitor;
  monitor.note.tell = [&](const std::string& line, bool warning) {
    listener.tell(warning ? on_warning : on_note, [&] { return line; });
  };
  monitor.poll = [&] { listener.poll(); };
  monitor.started = [&] { listener.start(); };
  monitor.interrupted = [&] {
    listener.poll();
    return listener.raised() != nullptr;
  };
  monitor.stepped = [&](const Status& now) {
    listener.tell(on_step, [&] { return to_python(now, options.metric); });
  };
  monitor.reported = [&](const Status& now) {
    listener.tell(on_report, [&] { return to_python(now, options.metric); });
  };
  const toolkit::Outcome outcome = without_gil([&] {
    driver::Engine engine(machine);
    return toolkit::train(spec, options, engine, monitor);
  });
  nb::object raised = nb::none();
  try {
    if (listener.raised()) std::rethrow_exception(listener.raised());
  } catch (const nb::python_error& error) {
    raised = nb::borrow(error.value());
  }
  return nb::make_tuple(nb::bytes(options.out.c_str()), to_python(outcome.status, options.metric),
                        raised);
}

}  // namespace

void bind_training(nb::module_& module) {
  module.def("train", train, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg());
}

}  // namespace heed::python
