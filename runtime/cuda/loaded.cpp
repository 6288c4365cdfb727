#include "runtime/cuda/loaded.h"

#include <array>
#include <future>

#include "ir/error.h"

namespace heed::runtime::cuda {
namespace {

std::shared_ptr<void> load_module(const Device& device, const std::string& ptx) {
  const Device::Scope scope(device);
  std::array<char, 4096> log{};
  std::array options{kErrorLog, kErrorLogBytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers as pointers.
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  Handle module = nullptr;
  const Status status = driver().cuModuleLoadDataEx(&module, ptx.c_str(), options.size(),
                                                    options.data(), values.data());
  if (status != 0 && log[0] != 0)
    throw InternalError(std::string("the driver refused generated code: ") + log.data());
  check(status);
  return device.own(module, driver().cuModuleUnload);
}

}  // namespace

LoadedProgram::LoadedProgram(const Device& device, ir::gpu::Program program)
    : device_(device), program_(std::move(program)) {
  const Device::Scope scope(device);
  std::vector<std::future<std::shared_ptr<void>>> jobs;
  jobs.reserve(program_.modules.size());
  for (const std::string& ptx : program_.modules)
    jobs.push_back(std::async(std::launch::async, load_module, std::cref(device), std::cref(ptx)));
  for (auto& job : jobs) modules_.push_back(job.get());

  const auto find = [&](const ir::gpu::Launch& launch) {
    Handle& function = functions_[&launch];
    check(driver().cuModuleGetFunction(&function, modules_[launch.module].get(),
                                       launch.entry.c_str()));
    check(driver().cuFuncSetAttribute(function, kDynamicSharedBytes,
                                      static_cast<int>(device.shared_bytes)));
  };
  for (const auto& [kernel, launch] : program_.kernels) find(launch);
  for (const auto& [scan, launch] : program_.scans) find(launch);
  for (const auto& [kernel, product] : program_.library) find(product.clear);
}

}  // namespace heed::runtime::cuda
