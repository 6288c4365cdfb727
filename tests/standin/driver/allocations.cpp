// Allocates, copies and fills memory.
#include <cstring>

#include "tests/standin/driver/driver.h"

namespace heed::standin {
namespace {

struct Bytes {
  std::uint8_t* values;
  std::uint8_t* written;
  bool pinned;
};

// Found when the work runs, since a graph can outlive the memory that it names.
Bytes touch(Machine& machine, Address address, std::size_t size, int way) {
  Region& region = machine.memory.locate(address, size);
  const std::size_t offset = address - region.base;
  if (machine.graph != nullptr) machine.graph->touch(region, offset, size, way);
  return {region.bytes + offset, region.written + offset, region.kind == Region::Kind::Pinned};
}

// The host cannot be stopped from using what was never written, so it gets NaNs.
void copy_to_host(std::uint8_t* to, const Bytes& from, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) to[i] = from.values[i] | (from.written[i] - 1);
}

void require_range(const Device& device, Address address, std::size_t size) {
  const Region* region = device.machine.memory.find(address);
  if (region == nullptr || !region->holds(address, size)) {
    refuse(ERROR_INVALID_VALUE, "%s", device.machine.memory.describe_stray(address, size).c_str());
  }
}

void submit_copy(Device& device, Stream& stream, Address to, Address from, std::size_t size) {
  require_range(device, to, size);
  require_range(device, from, size);
  require(to - from >= size && from - to >= size, "the source and the destination overlap");
  const auto run = [=](Machine& machine, std::vector<Span>&) {
    const Bytes source = touch(machine, from, size, 0);
    const Bytes destination = touch(machine, to, size, Footprint::kWrite);
    if (destination.pinned) return copy_to_host(destination.values, source, size);
    std::memcpy(destination.values, source.values, size);
    std::memcpy(destination.written, source.written, size);
  };
  device.submit(stream, {"a copy", run});
}

bool is_pageable(const Device& device, Stream& stream, const void* pointer) {
  const auto address = reinterpret_cast<Address>(pointer);
  require(address != 0 && address < kSharedWindow, "that is not a host pointer");
  if (device.machine.memory.find(address) != nullptr) return false;
  if (stream.capture) {
    stream.capture->invalidated = true;
    refuse(ERROR_STREAM_CAPTURE_UNSUPPORTED, "a copy of pageable memory is captured");
  }
  return true;
}

// Returns the size of what it frees. As the real driver does, it waits for all work first.
std::size_t release(Device& device, Address address, Region::Kind kind) {
  device.forbid_during_capture();
  const Region* region = device.machine.memory.find(address);
  require(region != nullptr && region->base == address && region->kind == kind,
          "that is not the start of a live allocation of this kind");
  device.finish_all();
  const std::size_t size = region->size;
  device.machine.memory.free(*region);
  return size;
}

}  // namespace

Result cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return on_device(__func__, [&](Device& device) {
    if (free != nullptr) *free = device.settings.memory - device.allocated;
    if (total != nullptr) *total = device.settings.memory;
  });
}

Result cuMemAlloc_v2(DevicePointer* pointer, std::size_t size) {
  return on_device(__func__, [&](Device& device) {
    device.forbid_during_capture();
    require(size != 0, "the size is zero");
    if (size > device.settings.memory - device.allocated) throw Refusal{ERROR_OUT_OF_MEMORY, ""};
    *pointer = device.machine.memory.allocate(Region::Kind::Device, size).base;
    device.allocated += size;
  });
}

Result cuMemFree_v2(DevicePointer pointer) {
  return on_device(__func__, [&](Device& device) {
    if (pointer != 0) device.allocated -= release(device, pointer, Region::Kind::Device);
  });
}

Result cuMemHostAlloc(void** pointer, std::size_t size, unsigned flags) {
  return on_device(__func__, [&](Device& device) {
    device.forbid_during_capture();
    require(flags < 8, "unknown flags");
    *pointer =
        size == 0 ? nullptr : device.machine.memory.allocate(Region::Kind::Pinned, size).bytes;
  });
}

Result cuMemFreeHost(void* pointer) {
  return on_device(__func__, [&](Device& device) {
    if (pointer != nullptr)
      release(device, reinterpret_cast<Address>(pointer), Region::Kind::Pinned);
  });
}

Result cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, std::size_t size, Stream* handle) {
  return on_device(__func__, [&](Device& device) {
    Stream& stream = device.stream(handle);
    if (size == 0) return;
    if (!is_pageable(device, stream, from)) {
      return submit_copy(device, stream, to, reinterpret_cast<Address>(from), size);
    }
    require_range(device, to, size);
    // The driver stages pageable memory before it returns, and need not wait for the stream.
    std::string staged(static_cast<const char*>(from), size);
    auto run = [to, staged = std::move(staged)](Machine& machine, std::vector<Span>&) {
      const Bytes destination = touch(machine, to, staged.size(), Footprint::kWrite);
      std::memcpy(destination.values, staged.data(), staged.size());
      std::memset(destination.written, 1, staged.size());
    };
    device.submit(stream, {"a copy", std::move(run)});
  });
}

Result cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, std::size_t size, Stream* handle) {
  return on_device(__func__, [&](Device& device) {
    Stream& stream = device.stream(handle);
    if (size == 0) return;
    if (!is_pageable(device, stream, to)) {
      return submit_copy(device, stream, reinterpret_cast<Address>(to), from, size);
    }
    require_range(device, from, size);
    device.submit(stream, {});
    device.reach(stream.end());
    copy_to_host(static_cast<std::uint8_t*>(to), touch(device.machine, from, size, 0), size);
  });
}

Result cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, std::size_t size,
                            Stream* handle) {
  return on_device(__func__, [&](Device& device) {
    Stream& stream = device.stream(handle);
    if (size != 0) submit_copy(device, stream, to, from, size);
  });
}

Result cuMemsetD8Async(DevicePointer to, unsigned char value, std::size_t size, Stream* handle) {
  return on_device(__func__, [&](Device& device) {
    Stream& stream = device.stream(handle);
    if (size == 0) return;
    require_range(device, to, size);
    const auto run = [=](Machine& machine, std::vector<Span>&) {
      const Bytes destination = touch(machine, to, size, Footprint::kWrite);
      std::memset(destination.values, value, size);
      std::memset(destination.written, 1, size);
    };
    device.submit(stream, {"a memset", run});
  });
}

}  // namespace heed::standin
