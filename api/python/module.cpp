// The module heed._core, and how the runtime's exceptions become Python's.
#include <system_error>

#include "api/python/bindings.h"

namespace heed::python {
namespace {

template <class... Arguments>
void raise_as(const char* type, const std::string& message, const Arguments&... more) {
  const nb::object error =
      nb::module_::import_("heed.errors").attr("_from_core")(type, message, more...);
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const frontend::SpecError& error) {
    raise_as("SpecError", error.what(), to_python(error.findings));
  } catch (const UserError& error) {
    raise_as("UserError", error.what());
  } catch (const InternalError& error) {
    raise_as("InternalError", error.what());
  } catch (const std::system_error& error) {
    raise_as("OSError", error.what(), error.code().value());
  } catch (const std::runtime_error& error) {
    raise_as("Error", error.what());
  }
}

}  // namespace
}  // namespace heed::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro's own signature.
NB_MODULE(_core, module) {
  using namespace heed::python;
  // A daemon thread may hold objects when the interpreter ends, which is no leak of Heed's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = HEED_VERSION;
  // The GIL is released, since the calls that a fork waits for may need it.
  namespace gate = heed::runtime::fork_gate;
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(gate::close, nb::call_guard<nb::gil_scoped_release>()),
      nb::arg("after_in_parent") = nb::cpp_function(gate::open_in_parent),
      nb::arg("after_in_child") = nb::cpp_function(gate::open_in_child));
  bind_spec(module);
  bind_weights(module);
  bind_function(module);
  bind_trained(module);
  bind_training(module);
}
