// Faults on accesses that are out of bounds, misaligned, of unwritten memory, or in a race.
#include "tests/standin/machine/access.h"

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "tests/standin/machine/fault.h"

namespace heed::standin {
namespace {

Address window_of(Space space) {
  return space == Space::Shared ? kSharedWindow : space == Space::Local ? kLocalWindow : 0;
}

bool all_written(const std::uint8_t* written, std::size_t size) {
  constexpr std::uint8_t kOnes[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  // Constant sizes compile to one comparison.
  if (size == 4) return std::memcmp(written, kOnes, 4) == 0;
  if (size == 2) return std::memcmp(written, kOnes, 2) == 0;
  if (size == 8) return std::memcmp(written, kOnes, 8) == 0;
  if (size == 16) return std::memcmp(written, kOnes, 16) == 0;
  return std::memchr(written, 0, size) == nullptr;
}

// The cells of lanes that access `size` bytes each, within a page.
struct Cells {
  [[gnu::always_inline]] Cells(Region& region, std::size_t offset, std::size_t size) {
    Page& page = region.page(offset);
    if (page.cells.empty() || size % (1U << page.shift) != 0) page.refine(size);
    next = &page.cells[offset % kPageSize >> page.shift];
    per_lane = size >> page.shift;
  }

  // The cells of a vector are mostly alike, and then one update does for all.
  template <class Update>
  [[gnu::always_inline]] void update_next_lane(Update update) {
    for (const Cell* end = next + per_lane; next != end;) {
      const Cell before = *next;
      Cell after = before;
      update(after);
      do {
        *next++ = after;
      } while (next != end && *next == before);
    }
  }

  Cell* next;
  std::size_t per_lane;
};

}  // namespace

Access::Access(Warp& warp, const Instruction& instruction, Space space, std::uint64_t flags)
    : warp_(warp), instruction_(instruction), space_(space), window_(window_of(space)) {
  Machine& machine = warp.grid->machine;
  const Time now = ++machine.now;
  machine.history[now & (machine.history.size() - 1)] = &instruction;
  if (instruction.order != Order::Weak) flags |= Stamp::kStrong;
  if (instruction.narrow) flags |= Stamp::kNarrow;
  stamp_ = now << Stamp::kTimeShift | flags | warp.first_thread;
}

[[gnu::always_inline]] inline std::size_t Access::resolve(int lane, Address address,
                                                          std::size_t size, std::size_t alignment) {
  warp_.lane = lane;
  if ((address & (alignment - 1)) != 0) {
    fault(ERROR_MISALIGNED_ADDRESS, "misaligned: %zu bytes at 0x%" PRIx64, alignment, address);
  }
  if (region_ != nullptr && region_->holds(generic(address), size)) [[likely]] {
    return generic(address) - region_->base;
  }
  return find_region(address, size);
}

std::size_t Access::find_region(Address address, std::size_t size) {
  const auto in = [&](Space space) {
    return space_ == space ||
           (space_ == Space::Generic && address - window_of(space) < kWindowSize);
  };
  if (space_ == Space::Param || in(Space::Local)) return kPrivate;
  if (in(Space::Shared)) {
    region_ = warp_.block->shared.get();
    if (!region_->holds(generic(address), size)) {
      fault(ERROR_ILLEGAL_ADDRESS,
            "out of bounds: %zu bytes at offset %" PRId64 " of %zu bytes of shared memory", size,
            static_cast<std::int64_t>(generic(address) - region_->base), region_->size);
    }
    horizon_ = warp_.block->start << Stamp::kTimeShift;
    graph_ = nullptr;
  } else {
    region_ = &warp_.grid->machine.memory.locate(address, size);
    if (space_ != Space::Generic &&
        (space_ == Space::Const) != (region_->kind == Region::Kind::Constant)) {
      fault(ERROR_ILLEGAL_ADDRESS, "the address 0x%" PRIx64 " is in another state space", address);
    }
    horizon_ = warp_.horizon << Stamp::kTimeShift;
    graph_ = warp_.grid->machine.graph;
  }
  return generic(address) - region_->base;
}

std::uint8_t* Access::private_bytes(int lane, Address address, std::size_t size) const {
  const Launch& launch = warp_.grid->launch;
  const bool parameter = space_ == Space::Param;
  const std::size_t offset = parameter ? address : generic(address) - kLocalWindow;
  const std::size_t limit = parameter ? launch.parameters.size() : launch.kernel->local_bytes;
  if (offset >= limit || size > limit - offset) {
    fault(ERROR_ILLEGAL_ADDRESS, "out of bounds: %zu bytes at offset %td of %zu bytes of %s", size,
          static_cast<std::ptrdiff_t>(offset), limit, parameter ? "parameters" : "local memory");
  }
  // The decoder lets nothing store to a parameter.
  return parameter ? const_cast<std::uint8_t*>(&launch.parameters[offset])
                   : &warp_.local[lane * limit + offset];
}

std::string Access::describe(std::size_t offset) const {
  if (region_->kind == Region::Kind::Shared) return text("offset %zu of shared memory", offset);
  return text("offset %zu of the %zu bytes at 0x%" PRIx64, offset, region_->size, region_->base);
}

[[gnu::always_inline]] inline bool Access::ordered(Stamp earlier, std::uint32_t thread) const {
  return earlier.bits < horizon_ ||
         (earlier.time() >= warp_.grid->start && warp_.ordering.follows(earlier, thread));
}

// The slow path, for an earlier access that is detached or is not plainly ordered before this one.
void Access::check(Stamp self, Stamp earlier, bool earlier_writes, bool writes,
                   std::size_t offset) const {
  const Grid& grid = *warp_.grid;
  warp_.lane = static_cast<int>(self.thread() % kLanes);
  if (earlier.time() < grid.start) {
    const auto during = [&](const Span& span) {
      return span.first <= earlier.time() && earlier.time() <= span.last;
    };
    if (earlier.has(Stamp::kStrong) && self.has(Stamp::kStrong)) return;
    if (std::ranges::none_of(grid.unfinished, during)) return;
    fault(ERROR_LAUNCH_FAILED,
          "race: it %s %s before griddepcontrol.wait, and an earlier kernel %s it",
          writes ? "writes" : "reads", describe(offset).c_str(),
          earlier_writes ? "writes" : "reads");
  }
  const std::uint32_t apart = earlier.thread() ^ self.thread();
  const bool same_block = apart < kMaxWarps * kLanes;
  const char* why = nullptr;
  if (earlier_writes && earlier.has(Stamp::kDetached)) {
    why = "cp.async has not been waited for";
  } else if (earlier.has(Stamp::kDetached) || (!writes && self.has(Stamp::kDetached))) {
    why = "ld.global.nc reads what the same launch writes";
  } else if (earlier.has(Stamp::kStrong) && self.has(Stamp::kStrong) &&
             (same_block || !(earlier.has(Stamp::kNarrow) || self.has(Stamp::kNarrow)))) {
    return;
  } else if (apart < kLanes) {
    why = "no bar.warp.sync lies between them";
  } else {
    why = same_block ? "no barrier lies between them" : "no release and acquire order them";
  }
  const std::vector<const Instruction*>& history = grid.machine.history;
  const Instruction* line = history[earlier.time() & (history.size() - 1)];
  const bool remembered = grid.machine.now - earlier.time() < history.size();
  fault(ERROR_LAUNCH_FAILED, "race: it %s %s, which %s %s at %s; %s", writes ? "writes" : "reads",
        describe(offset).c_str(),
        describe_thread(grid.launch, earlier.thread() / 1024, earlier.thread() % 1024).c_str(),
        earlier_writes ? "wrote" : "read",
        remembered ? describe_line(*grid.launch.kernel, *line).c_str() : "an earlier time", why);
}

[[gnu::always_inline]] inline void Access::record_read(int lane, int lanes, std::size_t offset,
                                                       std::size_t size) {
  const std::uint64_t horizon = horizon_;
  Cells cells(*region_, offset, size);
  Stamp self{stamp_ + lane};
  for (int i = 0; i < lanes; ++i, ++self.bits) {
    const std::uint32_t thread = self.thread();
    const auto update = [&](Cell& cell) {
      if (cell.write.bits >= horizon && (((cell.write.bits | self.bits) & Stamp::kDetached) != 0 ||
                                         !ordered(cell.write, thread))) {
        check(self, cell.write, true, false, offset + i * size);
      }
      const Stamp last = std::exchange(cell.read, self);
      if (last.bits < horizon) return;
      // A non-coherent read races with any later write, so it stays.
      if (cell.rival.bits >= horizon && cell.rival.has(Stamp::kDetached)) return;
      if (last.has(Stamp::kDetached) || (last.thread() ^ thread) > (cell.rival.thread() ^ thread) ||
          (last.thread() != thread && ordered(cell.rival, thread))) {
        cell.rival = last;
      }
    };
    cells.update_next_lane(update);
  }
  if (graph_ != nullptr) {
    graph_->touch(*region_, offset, lanes * size,
                  self.has(Stamp::kStrong) ? Footprint::kStrong : 0);
  }
}

[[gnu::always_inline]] inline void Access::record_write(int lane, int lanes, std::size_t offset,
                                                        std::size_t size) {
  const std::uint64_t horizon = horizon_;
  Cells cells(*region_, offset, size);
  Stamp self{stamp_ + lane};
  for (int i = 0; i < lanes; ++i, ++self.bits) {
    const auto examine = [&](Stamp earlier, bool earlier_writes) {
      if (earlier.bits >= horizon &&
          (earlier.has(Stamp::kDetached) || !ordered(earlier, self.thread()))) {
        check(self, earlier, earlier_writes, true, offset + i * size);
      }
    };
    cells.update_next_lane([&](Cell& cell) {
      examine(cell.write, true);
      examine(cell.read, false);
      examine(cell.rival, false);
      cell.write = self;
    });
  }
  if (graph_ != nullptr) {
    graph_->touch(*region_, offset, lanes * size,
                  Footprint::kWrite | (self.has(Stamp::kStrong) ? Footprint::kStrong : 0));
  }
}

int Access::within_page(std::size_t offset, std::size_t size, int lanes) const {
  const std::size_t room = std::min(kPageSize - offset % kPageSize, region_->size - offset);
  return std::min(lanes, static_cast<int>(room >> std::countr_zero(size)));
}

Access::Run Access::load(int lane, Address address, std::size_t size, int lanes) {
  const std::size_t offset = resolve(lane, address, size, size);
  if (offset == kPrivate) return {private_bytes(lane, address, size), 1};
  lanes = within_page(offset, size, lanes);
  record_read(lane, lanes, offset, size);
  const std::uint8_t* written = region_->written + offset;
  if (!all_written(written, lanes * size)) {
    const std::size_t good = (std::find(written, written + lanes * size, 0) - written) / size;
    warp_.lane = lane + static_cast<int>(good);
    fault(ERROR_LAUNCH_FAILED, "read of unwritten memory: %zu bytes at %s", size,
          describe(offset + good * size).c_str());
  }
  return {region_->bytes + offset, lanes};
}

Access::Run Access::store(int lane, Address address, std::size_t size, int lanes) {
  const std::size_t offset = resolve(lane, address, size, size);
  if (offset == kPrivate) return {private_bytes(lane, address, size), 1};
  if (region_->kind == Region::Kind::Constant) fault(ERROR_ILLEGAL_ADDRESS, "store to a constant");
  lanes = within_page(offset, size, lanes);
  record_write(lane, lanes, offset, size);
  std::memset(region_->written + offset, 1, lanes * size);
  return {region_->bytes + offset, lanes};
}

void Access::copy(int lane, Address to, std::size_t size, Access& source, Address from,
                  std::size_t count) {
  std::uint8_t* bytes = store(lane, to, size).bytes;
  const std::size_t offset = bytes - region_->bytes;
  std::memset(bytes, 0, size);
  if (count > size) fault(ERROR_ILLEGAL_INSTRUCTION, "a source of %zu bytes is too long", count);
  if (count > 0) {
    const std::size_t source_offset = source.resolve(lane, from, count, size);
    source.record_read(lane, 1, source_offset, count);
    std::memcpy(bytes, source.region_->bytes + source_offset, count);
    std::memcpy(region_->written + offset, source.region_->written + source_offset, count);
  }
  warp_.copies.push_back({static_cast<std::uint32_t>(offset), warp_.committed_groups[lane],
                          static_cast<std::uint8_t>(size), static_cast<std::uint8_t>(lane)});
}

void Access::complete(const PendingCopy& copy) {
  Cells(*warp_.block->shared, copy.offset, copy.size).update_next_lane([&](Cell& cell) {
    cell.write.bits = stamp_ + copy.lane;
  });
}

void Access::observe(int lane, Address address) {
  warp_.polled |= 1U << lane;
  const Order order = instruction_.order;
  for (const bool wide : {false, true}) {
    const Releases& releases = wide ? warp_.grid->releases : warp_.block->releases;
    const auto found = releases.find(generic(address));
    if (found == releases.end() || (wide && instruction_.narrow)) continue;
    if (order == Order::Acquire || order == Order::AcquireRelease) {
      warp_.ordering.acquire(1U << lane, found->second);
    } else {
      warp_.ordering.observed[wide] = join(warp_.ordering.observed[wide], found->second);
    }
  }
}

void Access::publish(int lane, Address address, bool continues_sequence) {
  const bool releases =
      instruction_.order == Order::Release || instruction_.order == Order::AcquireRelease;
  const SharedClock now =
      releases ? warp_.ordering.snapshot(1U << lane, Stamp{stamp_}.time() + 1) : nullptr;
  const bool reaches_grid = !instruction_.narrow && region_ != warp_.block->shared.get();
  for (const bool wide : {false, true}) {
    Releases& published = wide ? warp_.grid->releases : warp_.block->releases;
    if (!continues_sequence) published.erase(generic(address));
    const SharedClock& clock = releases ? now : warp_.ordering.fenced[wide];
    if (!clock || (wide && !reaches_grid)) continue;
    SharedClock& sequence = published[generic(address)];
    sequence = join(sequence, clock);
  }
}

}  // namespace heed::standin
