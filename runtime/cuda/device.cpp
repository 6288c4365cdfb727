#include "runtime/cuda/device.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <map>
#include <mutex>

#include "runtime/memory.h"

namespace heed::runtime::cuda {
namespace {

// bf16's tensor cores and asynchronous copies came with it.
constexpr int kOldestArchitecture = 80;

int count_devices() {
  const Status status = driver().cuInit(0);
  if (status == kNoDevice) return 0;
  if (status == kStubLibrary)
    throw UserError("--device cuda needs NVIDIA's driver, and libcuda.so.1 is only a stub of it");
  check(status);
  int count = 0;
  check(driver().cuDeviceGetCount(&count));
  return count;
}

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(driver().cuMemGetInfo_v2(&free, &total));
  return free;
}

std::string describe(std::size_t bytes) {
  return bytes < 10 << 20 ? fmt::format("{} KiB", (bytes + 1023) >> 10)
                          : fmt::format("{} MiB", bytes >> 20);
}

}  // namespace

const Device& Device::open(int number) {
  static std::mutex mutex;
  // Never destroyed: at exit the driver may have gone first.
  static auto& devices = *new std::map<int, Device>;
  static const int opener = getpid();
  if (getpid() != opener)
    throw UserError("CUDA does not survive a fork; start this process afresh, as `spawn` does");
  const std::scoped_lock lock(mutex);
  if (!devices.contains(number)) devices.emplace(number, Device(number));
  return devices.at(number);
}

Device::Device(int number) {
  this->number = number;
  const int count = count_devices();
  if (count == 0)
    throw UserError("NVIDIA's driver finds no GPU; see `nvidia-smi`, and CUDA_VISIBLE_DEVICES");
  if (number >= count) {
    throw UserError(
        fmt::format("there is no GPU cuda:{}; the last one is cuda:{}", number, count - 1));
  }
  const Driver& api = driver();
  int device = 0;
  check(api.cuDeviceGet(&device, number));
  const auto attribute = [&](int which) {
    int value = 0;
    check(api.cuDeviceGetAttribute(&value, which, device));
    return value;
  };
  std::array<char, 256> letters{};
  check(api.cuDeviceGetName(letters.data(), letters.size() - 1, device));
  name = letters.data();
  check(api.cuDriverGetVersion(&driver_version));
  architecture = 10 * attribute(kMajorVersion) + attribute(kMinorVersion);
  if (architecture < kOldestArchitecture) {
    throw UserError(
        fmt::format("the {} is sm_{}, and Heed needs sm_80 (Ampere) or later", name, architecture));
  }
  multiprocessors = attribute(kMultiprocessors);
  shared_bytes = attribute(kSharedBytes);
  // The primary context is the one that PyTorch and others use, so their memory is Heed's too.
  const Status status = api.cuDevicePrimaryCtxRetain(&context_, device);
  if (status == kOutOfMemory) throw UserError(fmt::format("the {} has no memory free", name));
  check(status);
  const Scope scope(*this);
  check(api.cuStreamCreate(&stream_, kNonBlocking));
}

// Nothing can be done about a failure here, and the next call will report it.
std::shared_ptr<void> Device::own(Handle object, Status (*destroy)(Handle)) const {
  return {object, [context = context_, destroy](Handle owned) {
            if (driver().cuCtxPushCurrent_v2(context) != 0) return;
            destroy(owned);
            driver().cuCtxPopCurrent_v2(&owned);
          }};
}

void Device::upload(std::byte* to, const void* from, std::size_t bytes) const {
  const Scope scope(*this);
  check(driver().cuMemcpyHtoDAsync_v2(address_of(to), from, bytes, stream_));
}

void Device::download(void* to, const std::byte* from, std::size_t bytes) const {
  const Scope scope(*this);
  check(driver().cuMemcpyDtoHAsync_v2(to, address_of(from), bytes, stream_));
}

void Device::copy(std::byte* to, const std::byte* from, std::size_t bytes) const {
  const Scope scope(*this);
  check(driver().cuMemcpyDtoDAsync_v2(address_of(to), address_of(from), bytes, stream_));
}

void Device::fill(std::byte* to, std::byte value, std::size_t bytes) const {
  if (bytes == 0) return;
  const Scope scope(*this);
  check(
      driver().cuMemsetD8Async(address_of(to), static_cast<unsigned char>(value), bytes, stream_));
}

void Device::wait() const {
  const Scope scope(*this);
  check(driver().cuStreamSynchronize(stream_));
}

void Device::order(Handle first, Handle then) const {
  const Scope scope(*this);
  const Event event(*this);
  event.record(first);
  check(driver().cuStreamWaitEvent(then, event.handle(), 0));
}

Allocation::Allocation(const Device& device, std::size_t bytes, const char* what, Place place) {
  if (bytes == 0) return;
  const Device::Scope scope(device);
  void* memory = nullptr;
  Address address = 0;
  const Status status = place == Place::Pinned ? driver().cuMemHostAlloc(&memory, bytes, 0)
                                               : driver().cuMemAlloc_v2(&address, bytes);
  if (status == kOutOfMemory) {
    const std::string needs = fmt::format("{} needs {}", what, describe(bytes));
    if (place == Place::Pinned) throw TooLarge(needs + " of the host's memory, which there is not");
    throw TooLarge(fmt::format(
        "{}, but the {} has {} free; make the model, the batch or its sequences smaller", needs,
        device.name, describe(free_bytes())));
  }
  check(status);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers.
  if (place == Place::Device) memory = reinterpret_cast<void*>(address);
  memory_ = {static_cast<std::byte*>(memory), Free{&device, bytes, place}};
}

void Allocation::reserve(const Device& device, std::size_t bytes, const char* what, Place place) {
  if (size() >= bytes) return;
  const bool grows = size() > 0;
  *this = {};
  const Device::Scope scope(device);
  const bool has_room = place == Place::Pinned || 4 * bytes < free_bytes();
  *this = Allocation(device, grows && has_room ? bytes + bytes / 2 : bytes, what, place);
}

// Nothing can be done about a failure here, and the next call will report it.
void Allocation::Free::operator()(std::byte* memory) const try {
  const Device::Scope scope(*device);
  driver().cuStreamSynchronize(device->stream());
  place == Place::Pinned ? driver().cuMemFreeHost(memory)
                         : driver().cuMemFree_v2(address_of(memory));
} catch (const std::runtime_error&) {
  return;
}

Event::Event(const Device& device, bool timed) : device_(&device) {
  const Device::Scope scope(device);
  Handle event = nullptr;
  check(driver().cuEventCreate(&event, timed ? 0 : kUntimed));
  event_ = device.own(event, driver().cuEventDestroy_v2);
}

void Event::record(Handle stream) const {
  const Device::Scope scope(*device_);
  check(driver().cuEventRecord(handle(), stream));
}

void Event::wait() const {
  const Device::Scope scope(*device_);
  check(driver().cuEventSynchronize(handle()));
}

double Event::seconds_since(const Event& earlier) const {
  const Device::Scope scope(*device_);
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, earlier.handle(), handle()));
  return milliseconds / 1e3;
}

}  // namespace heed::runtime::cuda
