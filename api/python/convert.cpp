#include "api/python/convert.h"

#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include <cstring>

#include "runtime/cuda/device.h"
#include "toolkit/flags/tables.h"

namespace heed::python {
namespace {

using Borrowed = nb::ndarray<nb::ro>;

runtime::DType dtype_of(nb::dlpack::dtype type) {
  using enum nb::dlpack::dtype_code;
  const auto code = static_cast<nb::dlpack::dtype_code>(type.code);
  if (code == Bool) return runtime::DType::Bool;
  const char* kind = code == Float    ? "F"
                     : code == Bfloat ? "BF"
                     : code == Int    ? "I"
                     : code == UInt   ? "U"
                                      : "";
  return type.lanes != 1 ? runtime::DType::Other
                         : runtime::find_dtype(fmt::format("{}{}", kind, type.bits));
}

}  // namespace

flags::Settings to_settings(const Options& options) {
  flags::Settings settings;
  for (const auto& [key, values] : options) settings.push_back({key, values});
  return settings;
}

CompileOptions machine_of(const Options& options) {
  CompileOptions machine = driver::usual_options();
  machine.announce = isatty(STDERR_FILENO) != 0;
  flags::Flags table;
  flags::machine_flags(table, machine);
  table.apply(to_settings(options));
  return machine;
}

runtime::Tensor to_tensor(nb::handle array, const std::string& name) {
  const auto held = std::make_shared<Borrowed>();
  if (!nb::try_cast(array, *held, false) || dtype_of(held->dtype()) == runtime::DType::Other)
    throw UserError(fmt::format("`{}` is not an array of real numbers in memory", name));
  const bool on_gpu = held->device_type() == nb::device::cuda::value;
  if (!on_gpu && held->device_type() != nb::device::cpu::value)
    throw UserError(fmt::format("`{}` is on another device; move it to the CPU", name));
  const auto* gpu = on_gpu ? &runtime::cuda::Device::open(held->device_id()) : nullptr;
  runtime::Tensor tensor{.type = dtype_of(held->dtype()),
                         .data = static_cast<std::byte*>(const_cast<void*>(held->data())),
                         .owner = held,
                         .device = gpu};
  if (on_gpu && nb::hasattr(array, "__dlpack__")) {
    array.attr("__dlpack__")(nb::arg("stream") = reinterpret_cast<std::uintptr_t>(gpu->stream()));
  }
  for (std::size_t axis = 0; axis < held->ndim(); ++axis) {
    tensor.shape.push_back(static_cast<std::int64_t>(held->shape(axis)));
    tensor.strides.push_back(held->stride(axis) * static_cast<std::int64_t>(held->itemsize()));
  }
  return tensor;
}

runtime::Tensors to_tensors(const nb::dict& arrays) {
  runtime::Tensors tensors;
  for (const auto [key, array] : arrays) {
    const auto name = nb::cast<std::string>(nb::str(key));
    tensors[name] = to_tensor(array, name);
  }
  return tensors;
}

nb::dict to_arrays(const runtime::Tensors& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[name.c_str()] = to_numpy(tensor);
  return arrays;
}

nb::object to_numpy(const runtime::Tensor& given) {
  using runtime::DType;
  const DType type = given.type == DType::I32 || given.type == DType::F64 ? given.type : DType::F32;
  const runtime::Tensor tensor = dense(given, type);
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(tensor.owner),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return nb::ndarray<nb::numpy>(tensor.data, shape.size(), shape.data(), owner, nullptr,
                                type == DType::I32   ? nb::dtype<std::int32_t>()
                                : type == DType::F64 ? nb::dtype<double>()
                                                     : nb::dtype<float>())
      .cast();
}

nb::object copy_to_numpy(const runtime::Tensor& tensor) {
  return to_numpy(clone(tensor, runtime::DType::F32));
}

// Python is called only between steps, so a fork need not wait for the whole of a long call.
void with_gil(const std::function<void()>& work) {
  const bool was_within = runtime::fork_gate::leave();
  PyGILState_STATE state{};
  or_wait_for_exit([&] { state = PyGILState_Ensure(); });
  const auto release = [&] {
    PyGILState_Release(state);
    if (was_within) runtime::fork_gate::enter();
  };
  try {
    or_wait_for_exit(work);
  } catch (...) {
    release();
    throw;
  }
  release();
}

// Taking the GIL from a busy thread costs milliseconds, so it is done seldom.
void SignalPoll::operator()() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  next_ = now + std::chrono::milliseconds(200);
  with_gil([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

}  // namespace heed::python
