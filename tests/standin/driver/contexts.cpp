// Initialisation, devices, contexts and errors.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/standin/driver/driver.h"

namespace heed::standin {
namespace {

constexpr int kMaxDevices = 16;

struct Driver {
  std::mutex mutex;
  bool initialised = false;
  Settings settings;
  std::array<Context, kMaxDevices> contexts;
};

// A driver's interface has no handle for it. It is never destroyed, since static objects call it.
Driver& driver() {
  static auto* const state = new Driver;
  return *state;
}

// Trivially destructible, for the same reason.
struct ContextStack {
  std::array<Context*, 256> contexts;
  std::size_t depth;

  Context* top() const { return depth == 0 ? nullptr : contexts[depth - 1]; }
};
thread_local ContextStack current;

Settings read_settings() {
  const auto read = []<class T>(const char* name, T& value) {
    if (const char* digits = std::getenv(name)) value = T(std::strtoull(digits, nullptr, 10));
  };
  Settings settings;
  read("HEED_STANDIN_DEVICES", settings.devices);
  read("HEED_STANDIN_MEMORY", settings.memory);
  read("HEED_STANDIN_MULTIPROCESSORS", settings.multiprocessors);
  read("HEED_STANDIN_ARCH", settings.arch);
  read("HEED_STANDIN_SHARED", settings.shared);
  read("HEED_STANDIN_MISCOMPUTE", settings.miscompute);
  settings.devices = std::min(settings.devices, kMaxDevices);
  return settings;
}

template <class Body>
Result guarded(const char* name, Body body) {
  const std::lock_guard lock(driver().mutex);
  if (!driver().initialised) return ERROR_NOT_INITIALIZED;
  try {
    body();
    return SUCCESS;
  } catch (const Refusal& refusal) {
    if (!refusal.message.empty()) {
      std::fprintf(stderr, "CUDA stand-in: %s refused: %s\n", name, refusal.message.c_str());
    }
    return refusal.code;
  } catch (const Fault& cause) {
    std::fprintf(stderr, "CUDA stand-in: fault: %s\n", cause.message.c_str());
    return current.top()->device->error = cause.code;
  }
}

Context& context_of(int device) {
  if (device < 0 || device >= driver().settings.devices) throw Refusal{ERROR_INVALID_DEVICE, ""};
  return driver().contexts[device];
}

void push(Context* context) {
  if (std::ranges::none_of(driver().contexts, [&](Context& c) { return &c == context; })) {
    refuse(ERROR_INVALID_CONTEXT, "that is not a context");
  }
  require(current.depth < current.contexts.size(), "contexts are pushed and never popped");
  current.contexts[current.depth++] = context;
}

struct ErrorText {
  Result code;
  const char* name;
  const char* description;
};

Result error_text(Result error, const char* ErrorText::* field, const char** result) {
  static constexpr ErrorText kErrors[] = {
#define HEED_STANDIN_TEXT(name, value, description) {name, "CUDA_" #name, description},
      HEED_STANDIN_RESULTS(HEED_STANDIN_TEXT)
#undef HEED_STANDIN_TEXT
  };
  const auto* found = std::ranges::find(kErrors, error, &ErrorText::code);
  *result = found != std::end(kErrors) ? found->*field : nullptr;
  return *result != nullptr ? SUCCESS : ERROR_INVALID_VALUE;
}

}  // namespace

Result call_on_device(const char* name, void (*body)(Device&, void*), void* closure) {
  return guarded(name, [&] {
    if (current.top() == nullptr) refuse(ERROR_INVALID_CONTEXT, "no context is current");
    Device* device = current.top()->device.get();
    if (device == nullptr) refuse(ERROR_CONTEXT_IS_DESTROYED, "the context has been released");
    if (device->error != SUCCESS) throw Refusal{device->error, ""};
    body(*device, closure);
  });
}

Result cuInit(unsigned flags) {
  if (flags != 0) return ERROR_INVALID_VALUE;
  Driver& state = driver();
  const std::lock_guard lock(state.mutex);
  // While no context is in use, a test may change the card.
  if (std::ranges::all_of(state.contexts, [](const Context& c) { return c.users == 0; })) {
    state.settings = read_settings();
  }
  state.initialised = state.settings.devices > 0;
  return state.initialised ? SUCCESS : ERROR_NO_DEVICE;
}

Result cuDriverGetVersion(int* version) {
  if (version == nullptr) return ERROR_INVALID_VALUE;
  *version = 13000;
  return SUCCESS;
}

Result cuGetErrorName(Result error, const char** name) {
  return error_text(error, &ErrorText::name, name);
}

Result cuGetErrorString(Result error, const char** description) {
  return error_text(error, &ErrorText::description, description);
}

Result cuDeviceGetCount(int* count) {
  return guarded(__func__, [&] { *count = driver().settings.devices; });
}

Result cuDeviceGet(int* device, int ordinal) {
  return guarded(__func__, [&] {
    context_of(ordinal);
    *device = ordinal;
  });
}

Result cuDeviceGetName(char* name, int length, int device) {
  return guarded(__func__, [&] {
    context_of(device);
    require(name != nullptr && length > 0, "there is no room for the name");
    std::snprintf(name, length, "Stand-in sm_%d", driver().settings.arch);
  });
}

Result cuDeviceGetAttribute(int* value, int attribute, int device) {
  return guarded(__func__, [&] {
    context_of(device);
    const Settings& settings = driver().settings;
    const std::pair<int, int> attributes[] = {
        {kMaxThreadsPerBlock, 1024},
        {kMaxSharedPerBlock, kSharedWithoutOptIn},
        {kWarpSize, kLanes},
        {kMultiprocessorCount, settings.multiprocessors},
        {kComputeCapabilityMajor, settings.arch / 10},
        {kComputeCapabilityMinor, settings.arch % 10},
        {kCooperativeLaunch, 1},
        {kMaxSharedPerBlockOptIn, settings.shared},
    };
    const auto* found = std::ranges::find(attributes, attribute, &std::pair<int, int>::first);
    require(found != std::end(attributes), "the stand-in does not know the attribute");
    *value = found->second;
  });
}

Result cuDevicePrimaryCtxRetain(Context** context, int device) {
  return guarded(__func__, [&] {
    Context& primary = context_of(device);
    if (primary.users++ == 0) primary.device = std::make_unique<Device>(driver().settings);
    *context = &primary;
  });
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  return guarded(__func__, [&] {
    Context& primary = context_of(device);
    if (primary.users == 0) refuse(ERROR_INVALID_CONTEXT, "the context was not retained");
    if (--primary.users == 0) primary.device.reset();
  });
}

Result cuCtxPushCurrent_v2(Context* context) {
  return guarded(__func__, [&] { push(context); });
}

Result cuCtxPopCurrent_v2(Context** context) {
  return guarded(__func__, [&] {
    if (current.depth == 0) refuse(ERROR_INVALID_CONTEXT, "no context is current");
    if (context != nullptr) *context = current.top();
    --current.depth;
  });
}

Result cuCtxSetCurrent(Context* context) {
  return guarded(__func__, [&] {
    if (current.depth > 0) --current.depth;
    if (context != nullptr) push(context);
  });
}

Result cuCtxGetCurrent(Context** context) {
  return guarded(__func__, [&] { *context = current.top(); });
}

Result cuCtxSynchronize() {
  return on_device(__func__, [](Device& device) {
    device.forbid_during_capture(true);
    device.finish_all();
  });
}

}  // namespace heed::standin
