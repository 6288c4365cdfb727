// How text, arrays and options cross between Python and the runtime.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <chrono>
#include <exception>
#include <functional>
#include <string>

#include "driver/compile.h"
#include "runtime/fork_gate.h"
#include "runtime/tensor.h"
#include "toolkit/flags/flags.h"

// Unlike nanobind's own caster, this carries file names and tokens that are not whole UTF-8.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, std::uint32_t, cleanup_list*) noexcept {
    const object encoded =
        steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (encoded.is_valid())
      value.assign(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    PyErr_Clear();
    return encoded.is_valid();
  }
  static handle from_cpp(const std::string& text, rv_policy, cleanup_list*) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  }
};

namespace heed::python {

namespace nb = nanobind;
using Strings = std::vector<std::string>;
// Keywords, each with its values as text.
using Options = std::vector<std::pair<std::string, Strings>>;

flags::Settings to_settings(const Options& options);
CompileOptions machine_of(const Options& options);

// These share memory, and keep its owner alive. Throws UserError for what is not an array of real
// numbers in main memory or a GPU's. Heed's work on that GPU then waits for the array to be ready,
// unless it is given as a bare capsule.
runtime::Tensor to_tensor(nb::handle array, const std::string& name);
runtime::Tensors to_tensors(const nb::dict& arrays);
// As NumPy arrays, which share the memory of tensors that are dense and on the host. Nothing else
// may then use it.
nb::dict to_arrays(const runtime::Tensors& tensors);
nb::object to_numpy(const runtime::Tensor& given);
// In float32.
nb::object copy_to_numpy(const runtime::Tensor& tensor);

// Python 3.11 ends a daemon thread that wants the GIL at exit by unwinding its stack, which
// aborts the process at the first destructor. Later ones leave it waiting for ever, and so does
// this.
template <class Work>
void or_wait_for_exit(const Work& work) {
  try {
    work();
  } catch (...) {
    if (std::current_exception()) throw;  // The unwinding is no C++ exception.
    for (;;) pause();
  }
}

// A thread that holds the GIL keeps others from forking. Without it, the fork gate does.
class ReleasedGil {
 public:
  ReleasedGil() { runtime::fork_gate::enter(); }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    runtime::fork_gate::leave();
    or_wait_for_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

void with_gil(const std::function<void()>& work);

// Call it often while the GIL is released: it throws what a signal's handler raises.
class SignalPoll {
 public:
  void operator()();

 private:
  std::chrono::steady_clock::time_point next_;
};

}  // namespace heed::python
