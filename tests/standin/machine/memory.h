// The memory that kernels reach, with a shadow that says what was written, and by whom and when.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace heed::standin {

using Address = std::uint64_t;

// Counts the memory instructions and the synchronisations of all launches.
using Time = std::uint64_t;

// Generic addresses of shared, local and device memory lie above all that a process can map.
inline constexpr Address kWindowSize = Address{1} << 32;
inline constexpr Address kSharedWindow = Address{1} << 52;
inline constexpr Address kLocalWindow = Address{2} << 52;
inline constexpr Address kDeviceWindow = Address{8} << 52;

// One access in a word: its time, three flags, and its thread, as block * 1024 + thread.
// Block numbers wrap, which can hide a race but cannot invent one.
struct Stamp {
  static constexpr int kTimeShift = 28;
  static constexpr std::uint64_t kThreadMask = (1 << 25) - 1;
  static constexpr std::uint64_t kStrong = 1 << 25;  // Atomic, volatile, relaxed or stronger.
  static constexpr std::uint64_t kNarrow = 1 << 26;  // Strong only within its block.
  // A read through the non-coherent cache, or a write by cp.async that nothing has waited for.
  static constexpr std::uint64_t kDetached = 1 << 27;

  std::uint64_t bits = 0;

  bool operator==(const Stamp&) const = default;
  Time time() const { return bits >> kTimeShift; }
  std::uint32_t thread() const { return bits & kThreadMask; }
  bool has(std::uint64_t flag) const { return (bits & flag) != 0; }
};

// The accesses to a few bytes that a later one may race with.
struct Cell {
  Stamp write;
  Stamp read;
  Stamp rival;  // An earlier read by another thread, the least likely to be ordered.

  bool operator==(const Cell&) const = default;
};

inline constexpr std::size_t kPageSize = 4096;

// The bytes of a page that one node of a graph touched, a bitmap for each way of touching them.
struct Footprint {
  static constexpr int kWrite = 1, kStrong = 2, kWays = 4;

  int node = 0;
  unsigned ways = 0;
  std::uint64_t bytes[kWays][kPageSize / 64] = {};

  void mark(int way, std::size_t first, std::size_t count);
};

struct Page {
  // A cell covers four bytes, until a narrower access splits the cells of its page.
  int shift = 2;
  std::vector<Cell> cells;
  std::vector<Footprint> footprints;  // Of the graph that is running.

  void refine(std::size_t access_size);
};

// An allocation, or the shared memory of a block.
class Region {
 public:
  enum class Kind : std::uint8_t { Device, Constant, Pinned, Shared };

  Region(Kind kind, std::size_t size);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  Page& page(std::size_t offset) { return pages[offset / kPageSize]; }
  bool holds(Address address, std::size_t count) const {
    return address - base < size && count <= size - (address - base);
  }

  Kind kind;
  std::size_t size;
  Address base = 0;
  std::uint8_t* bytes;
  std::uint8_t* written;  // One for each byte that holds a value, and otherwise zero.
  std::vector<Page> pages;

 private:
  void* storage_;
};

// The unified address space.
class Memory {
 public:
  Region& allocate(Region::Kind kind, std::size_t size);
  void free(const Region& region);

  Region* find(Address address) const;
  // The region that holds all of these bytes; faults if there is none.
  Region& locate(Address address, std::size_t count) const;
  // Says where bytes that no region holds do lie.
  std::string describe_stray(Address address, std::size_t count) const;

 private:
  // Each allocation has a range of its own for ever, so no stray pointer finds a neighbour.
  std::vector<std::unique_ptr<Region>> device_;
  std::map<Address, std::unique_ptr<Region>> pinned_;
};

}  // namespace heed::standin
