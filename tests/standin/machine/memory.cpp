// Allocates regions, and finds the one that an address points into.
#include "tests/standin/machine/memory.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

#include "tests/standin/machine/fault.h"

namespace heed::standin {
namespace {

constexpr int kSlotShift = 37;
// The driver promises this much and no more, so code that counts on more should fail here.
constexpr std::size_t kAlignment = 256;
// In the middle of its slot, so that an index that is far too low still names the allocation.
constexpr Address kSlotOffset = (Address{1} << (kSlotShift - 1)) + kAlignment;

std::size_t slot_of(Address address) { return (address - kDeviceWindow) >> kSlotShift; }

}  // namespace

void Footprint::mark(int way, std::size_t first, std::size_t count) {
  ways |= 1U << way;
  while (count > 0) {
    const std::size_t bits = std::min(count, 64 - first % 64);
    bytes[way][first / 64] |= ~std::uint64_t{0} >> (64 - bits) << first % 64;
    first += bits;
    count -= bits;
  }
}

void Page::refine(std::size_t access_size) {
  const int finer = std::min(shift, std::countr_zero(access_size));
  std::vector<Cell> split(kPageSize >> finer);
  if (!cells.empty()) {
    for (std::size_t i = 0; i < split.size(); ++i) split[i] = cells[i >> (shift - finer)];
  }
  cells = std::move(split);
  shift = finer;
}

// calloc leaves large blocks unmapped until they are touched, so a big workspace costs nothing.
Region::Region(Kind kind, std::size_t size)
    : kind(kind),
      size(size),
      pages((size + kPageSize - 1) / kPageSize),
      storage_(std::calloc(2 * size + kAlignment, 1)) {
  if (storage_ == nullptr) throw Refusal{ERROR_OUT_OF_MEMORY, ""};
  bytes = static_cast<std::uint8_t*>(storage_) + -reinterpret_cast<Address>(storage_) % kAlignment;
  written = bytes + size;
}

Region::~Region() { std::free(storage_); }

Region& Memory::allocate(Region::Kind kind, std::size_t size) {
  auto region = std::make_unique<Region>(kind, size);
  if (kind == Region::Kind::Pinned) {
    // The host writes here unseen, so all of it counts as written, and it starts as NaNs.
    std::memset(region->bytes, 0xff, size);
    std::memset(region->written, 1, size);
    const Address base = region->base = reinterpret_cast<Address>(region->bytes);
    return *(pinned_[base] = std::move(region));
  }
  region->base = kDeviceWindow + (device_.size() << kSlotShift) + kSlotOffset;
  return *device_.emplace_back(std::move(region));
}

void Memory::free(const Region& region) {
  const Address base = region.base;
  if (region.kind == Region::Kind::Pinned) {
    pinned_.erase(base);
  } else {
    device_[slot_of(base)].reset();
  }
}

Region* Memory::find(Address address) const {
  Region* region = nullptr;
  if (slot_of(address) < device_.size()) {
    region = device_[slot_of(address)].get();
  } else if (auto after = pinned_.upper_bound(address); after != pinned_.begin()) {
    region = std::prev(after)->second.get();
  }
  return region != nullptr && region->holds(address, 1) ? region : nullptr;
}

Region& Memory::locate(Address address, std::size_t count) const {
  Region* region = find(address);
  if (region == nullptr || !region->holds(address, count)) {
    fault(ERROR_ILLEGAL_ADDRESS, "%s", describe_stray(address, count).c_str());
  }
  return *region;
}

std::string Memory::describe_stray(Address address, std::size_t count) const {
  const bool in_slot = slot_of(address) < device_.size();
  const Region* near = in_slot ? device_[slot_of(address)].get() : find(address);
  if (near == nullptr) {
    return text("out of bounds: %zu bytes at 0x%" PRIx64 ", which %s", count, address,
                in_slot ? "was freed" : "is neither device nor pinned memory");
  }
  return text("out of bounds: %zu bytes at offset %" PRId64 " of the %zu bytes at 0x%" PRIx64,
              count, static_cast<std::int64_t>(address - near->base), near->size, near->base);
}

}  // namespace heed::standin
