#include "runtime/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "runtime/cgroup.h"

namespace heed::runtime {

double usable_bytes() {
  std::uint64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) bytes = std::min(bytes, limit.rlim_cur);
  return std::min(static_cast<double>(bytes), cgroup_limits().bytes);
}

Memory::Memory(std::size_t bytes) {
  if (bytes == 0) return;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  pages_ = {static_cast<std::byte*>(pages), Unmap{bytes}};
}

void Memory::Unmap::operator()(std::byte* pages) const { munmap(pages, bytes); }

}  // namespace heed::runtime
