#include "api/python/convert.h"

#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include <cstring>

#include "toolkit/flags/tables.h"

namespace heed::python {
namespace {

using Borrowed = nb::ndarray<nb::ro>;

// By its safetensors name; empty if it has none.
std::string type_name(nb::dlpack::dtype type) {
  using enum nb::dlpack::dtype_code;
  const auto code = static_cast<nb::dlpack::dtype_code>(type.code);
  const char* kind = code == Float    ? "F"
                     : code == Bfloat ? "BF"
                     : code == Int    ? "I"
                     : code == UInt   ? "U"
                                      : "";
  if (code == Bool) return "BOOL";
  return *kind == '\0' || type.lanes != 1 || type.bits > 64 ? ""
                                                            : fmt::format("{}{}", kind, type.bits);
}

nb::object to_numpy(runtime::Tensor tensor) {
  tensor = runtime::to_host(tensor);
  const bool ids = tensor.type == "I32";
  if (tensor.owner == nullptr) {
    const std::byte* source = tensor.data;
    tensor = runtime::allocate(ids ? ir::Element::I32 : ir::Element::F32, tensor.shape);
    std::memcpy(tensor.data, source, ir::element_count(tensor.shape) * 4);
  }
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(tensor.owner),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
  return nb::ndarray<nb::numpy>(tensor.data, shape.size(), shape.data(), owner, nullptr,
                                ids ? nb::dtype<std::int32_t>() : nb::dtype<float>())
      .cast();
}

}  // namespace

flags::Settings to_settings(const Options& options) {
  flags::Settings settings;
  for (const auto& [key, values] : options) settings.push_back({key, values});
  return settings;
}

CompileOptions machine_of(const Options& options) {
  CompileOptions machine = runtime::usual_options();
  machine.announce = isatty(STDERR_FILENO) != 0;
  flags::Flags table;
  flags::machine_flags(table, machine);
  table.apply(to_settings(options));
  return machine;
}

runtime::Tensor to_tensor(nb::handle array, const std::string& name) {
  const auto held = std::make_shared<Borrowed>();
  if (!nb::try_cast(array, *held, false) || type_name(held->dtype()).empty())
    throw UserError(fmt::format("`{}` is not an array of real numbers in memory", name));
  const bool on_gpu = held->device_type() == nb::device::cuda::value;
  if (!on_gpu && held->device_type() != nb::device::cpu::value)
    throw UserError(fmt::format("`{}` is on another device; move it to the CPU", name));
  runtime::Tensor tensor{
      .type = type_name(held->dtype()),
      .data = static_cast<std::byte*>(const_cast<void*>(held->data())),
      .owner = held,
      .device = on_gpu ? &runtime::cuda::Device::open(held->device_id()) : nullptr};
  if (on_gpu && nb::hasattr(array, "__dlpack__")) {
    array.attr("__dlpack__")(nb::arg("stream") =
                                 reinterpret_cast<std::uintptr_t>(tensor.device->stream()));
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

nb::object to_numpy(const runtime::Array& array) {
  const runtime::Tensor tensor = runtime::allocate(ir::Element::F32, array.shape);
  std::ranges::copy(array.values, reinterpret_cast<float*>(tensor.data));
  return to_numpy(tensor);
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
