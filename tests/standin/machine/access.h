// One memory instruction of a warp: checks each lane's access, and records it in the shadow.
#pragma once

#include <cstring>

#include "tests/standin/machine/warp.h"

namespace heed::standin {

class Access {
 public:
  // `flags` are a stamp's, beyond those that the instruction's order gives.
  Access(Warp& warp, const Instruction& instruction, Space space, std::uint64_t flags = 0);

  // The bytes of one or more lanes, one after another.
  struct Run {
    std::uint8_t* bytes;
    int lanes;
  };

  // `address` is that of `lane`, and must be aligned to `size`, a power of two. If more `lanes` go
  // on from there, as they mostly do, as many are taken at once as can be.
  Run load(int lane, Address address, std::size_t size, int lanes = 1);
  Run store(int lane, Address address, std::size_t size, int lanes = 1);
  // cp.async: `count` bytes of `source`, written or not, and then zeros.
  void copy(int lane, Address to, std::size_t size, Access& source, Address from,
            std::size_t count);
  // Makes a copy's destination an ordinary write by its lane, now.
  void complete(const PendingCopy& copy);

  // The synchronisation of a strong read or write. A plain store ends a release sequence.
  void observe(int lane, Address address);
  void publish(int lane, Address address, bool continues_sequence);

 private:
  Address generic(Address address) const { return address + window_; }
  // Sets `region_` and returns the offset in it, or returns `kPrivate`.
  std::size_t resolve(int lane, Address address, std::size_t size, std::size_t alignment);
  std::size_t find_region(Address address, std::size_t size);
  std::uint8_t* private_bytes(int lane, Address address, std::size_t size) const;
  int within_page(std::size_t offset, std::size_t size, int lanes) const;
  void record_read(int lane, int lanes, std::size_t offset, std::size_t size);
  void record_write(int lane, int lanes, std::size_t offset, std::size_t size);
  bool ordered(Stamp earlier, std::uint32_t thread) const;
  void check(Stamp self, Stamp earlier, bool earlier_writes, bool writes, std::size_t offset) const;
  std::string describe(std::size_t offset) const;

  static constexpr std::size_t kPrivate = ~std::size_t{0};  // Local memory or parameters.

  Warp& warp_;
  const Instruction& instruction_;
  Space space_;
  Address window_;
  std::uint64_t stamp_;  // Lane zero's.
  Region* region_ = nullptr;
  std::uint64_t horizon_ = 0;  // Stamps below this are of work that has finished.
  GraphRaces* graph_ = nullptr;
};

}  // namespace heed::standin
