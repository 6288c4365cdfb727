// Loads modules, and launches their kernels within a card's limits.
#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "tests/standin/driver/driver.h"

namespace heed::standin {
namespace {

// Those of sm_80 and sm_90.
constexpr std::uint64_t kThreadsPerMultiprocessor = 2048;
constexpr std::uint64_t kBlocksPerMultiprocessor = 32;
constexpr Extent kMaxBlock = {1024, 1024, 64};
constexpr Extent kMaxGrid = {0x7fffffff, 65535, 65535};

// Writes a log that the options ask for, and replaces its capacity with its length.
void write_log(int buffer_option, const std::string& message, unsigned count, const int* options,
               void** values) {
  const int* const end = options + count;
  const int* buffer = std::find(options, end, buffer_option);
  const int* size = std::find(options, end, buffer_option + 1);
  if (buffer == end || size == end) return;
  const auto capacity = static_cast<unsigned>(reinterpret_cast<Address>(values[size - options]));
  if (capacity == 0) return;
  char* log = static_cast<char*>(values[buffer - options]);
  std::snprintf(log, capacity, "%s", message.c_str());
  const std::size_t length = std::strlen(log);
  std::memcpy(static_cast<void*>(&values[size - options]), &length, sizeof length);
}

const Kernel& kernel_of(const Device& device, Function* handle) {
  const Function& function = *device.functions.at(handle);
  Kernel& kernel = function.entry->kernel;
  if (kernel.code.empty()) {
    decode(function.library.lock()->module, *function.entry, device.settings.miscompute);
  }
  if (kernel.static_shared > kSharedWithoutOptIn) {
    refuse(ERROR_INVALID_PTX, "kernel %s has %u bytes of static shared memory, which is too many",
           kernel.name.c_str(), kernel.static_shared);
  }
  return kernel;
}

void check_limits(const Settings& settings, const Function& function, const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  const char* name = kernel.name.c_str();
  for (int axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] - 1 >= kMaxGrid[axis] || launch.block[axis] - 1 >= kMaxBlock[axis]) {
      refuse(ERROR_INVALID_VALUE, "kernel %s: %u blocks of %u threads along axis %d", name,
             launch.grid[axis], launch.block[axis], axis);
    }
  }
  const std::uint64_t threads = volume(launch.block);
  if (const std::uint64_t limit = std::min<std::uint64_t>(kernel.max_threads, 1024);
      threads > limit) {
    refuse(ERROR_INVALID_VALUE, "kernel %s: %" PRIu64 " threads, above its limit of %" PRIu64, name,
           threads, limit);
  }
  if (kernel.required_threads[0] != 0 && kernel.required_threads != launch.block) {
    refuse(ERROR_INVALID_VALUE, "kernel %s: the block is not that of .reqntid", name);
  }
  const std::uint32_t allowed = function.max_dynamic_shared >= 0
                                    ? function.max_dynamic_shared
                                    : kSharedWithoutOptIn - kernel.static_shared;
  if (launch.dynamic_shared > allowed) {
    refuse(ERROR_INVALID_VALUE, "kernel %s: %u bytes of dynamic shared memory, but it may have %u",
           name, launch.dynamic_shared, allowed);
  }
  // Registers may lower this on a card; only an assembler knows how many a kernel takes.
  const std::uint64_t shared = kSharedStart + kernel.static_shared + launch.dynamic_shared;
  const std::uint64_t resident =
      settings.multiprocessors *
      std::min({kBlocksPerMultiprocessor, kThreadsPerMultiprocessor / (threads + -threads % kLanes),
                (settings.shared + kSharedStart) / shared});
  if (launch.cooperative && volume(launch.grid) > resident) {
    refuse(ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
           "kernel %s: %" PRIu64 " cooperative blocks, but %" PRIu64 " fit at once", name,
           volume(launch.grid), resident);
  }
}

void submit_launch(Device& device, const LaunchConfig& config, Function* function,
                   void** parameters, bool cooperative) {
  Stream& stream = device.stream(config.stream);
  const Kernel& kernel = kernel_of(device, function);
  Launch launch{&kernel, std::to_array(config.grid), std::to_array(config.block),
                config.shared_bytes, cooperative};
  bool programmatic = false;
  for (unsigned i = 0; i < config.attribute_count; ++i) {
    const LaunchAttribute& attribute = config.attributes[i];
    if (attribute.id == kAttributeCooperative) {
      launch.cooperative = attribute.value != 0;
    } else if (attribute.id == kAttributeProgrammatic) {
      programmatic = attribute.value != 0;
    } else {
      require(attribute.id == kAttributeIgnored, "the stand-in does not know an attribute");
    }
  }
  if (programmatic && device.settings.arch < 90) {
    refuse(ERROR_NOT_SUPPORTED, "a programmatic launch needs sm_90");
  }
  check_limits(device.settings, *function, launch);
  require(parameters != nullptr || kernel.parameters.empty(), "the parameters are missing");
  launch.parameters.resize(kernel.parameter_bytes);
  for (const auto& [offset, size] : kernel.parameters) {
    std::memcpy(&launch.parameters[offset], *parameters++, size);
  }
  auto work = [launch = std::move(launch), library = function->library](
                  Machine& machine, std::vector<Span>& unfinished) {
    if (library.expired()) fault(ERROR_LAUNCH_FAILED, "a graph runs a kernel that was unloaded");
    unfinished = run(machine, launch, std::move(unfinished));
  };
  device.submit(stream, {kernel.name, std::move(work), programmatic});
}

Result launch(const char* name, const LaunchConfig& config, Function* function, void** parameters,
              void** extra, bool cooperative) {
  return on_device(name, [&](Device& device) {
    try {
      require(extra == nullptr, "the stand-in takes parameters only one by one");
      submit_launch(device, config, function, parameters, cooperative);
    } catch (const Refusal&) {
      if (const auto& capture = device.stream(config.stream).capture) capture->invalidated = true;
      throw;
    }
  });
}

}  // namespace

Result cuModuleLoadDataEx(Library** library, const void* image, unsigned count, int* options,
                          void** values) {
  return on_device(__func__, [&](Device& device) {
    require(image != nullptr, "there is no image");
    write_log(kJitInfoLog, "", count, options, values);
    try {
      *library = device.libraries.add(std::make_shared<Library>(
          static_cast<const char*>(image), device.settings.arch, device.machine.memory));
    } catch (const Refusal& refusal) {
      write_log(kJitErrorLog, refusal.message, count, options, values);
      throw;
    }
    write_log(kJitErrorLog, "", count, options, values);
  });
}

Result cuModuleUnload(Library* library) {
  return on_device(__func__, [&](Device& device) {
    device.forbid_during_capture();
    device.finish_all();
    for (const auto& [name, function] : device.libraries.at(library)->functions) {
      device.functions.remove(function);
    }
    device.libraries.remove(library);
  });
}

Result cuModuleGetFunction(Function** function, Library* library, const char* name) {
  return on_device(__func__, [&](Device& device) {
    const std::shared_ptr<Library>& owner = device.libraries.at(library);
    const auto entry = owner->module.entries.find(name);
    if (entry == owner->module.entries.end()) throw Refusal{ERROR_NOT_FOUND, ""};
    Function*& handle = owner->functions[entry->first];
    if (handle == nullptr) {
      handle = device.functions.add(std::make_shared<Function>(Function{owner, &entry->second}));
    }
    *function = handle;
  });
}

Result cuFuncSetAttribute(Function* function, int attribute, int value) {
  return on_device(__func__, [&](Device& device) {
    const Kernel& kernel = kernel_of(device, function);
    if (attribute == kPreferredCarveout)
      return require(value >= -1 && value <= 100, "no such share");
    require(attribute == kMaxDynamicShared, "the stand-in does not know the attribute");
    if (value < 0 || value + kernel.static_shared > device.settings.shared) {
      refuse(ERROR_INVALID_VALUE,
             "kernel %s: %d bytes of dynamic shared memory and %u of static "
             "are above the device's %d",
             kernel.name.c_str(), value, kernel.static_shared, device.settings.shared);
    }
    function->max_dynamic_shared = value;
  });
}

Result cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Stream* handle, void** parameters, void** extra) {
  const LaunchConfig config{
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, handle};
  return launch(__func__, config, function, parameters, extra, false);
}

Result cuLaunchCooperativeKernel(Function* function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, Stream* handle,
                                 void** parameters) {
  const LaunchConfig config{
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, handle};
  return launch(__func__, config, function, parameters, nullptr, true);
}

Result cuLaunchKernelEx(const LaunchConfig* config, Function* function, void** parameters,
                        void** extra) {
  if (config == nullptr) return ERROR_INVALID_VALUE;
  return launch(__func__, *config, function, parameters, extra, false);
}

}  // namespace heed::standin
