#include "runtime/core/memory.h"

#include <sys/mman.h>

#include <new>

namespace heed::runtime {

Memory::Memory(std::size_t bytes) {
  if (bytes == 0) return;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  pages_ = {static_cast<std::byte*>(pages), Unmap{bytes}};
}

void Memory::Unmap::operator()(std::byte* pages) const { munmap(pages, bytes); }

}  // namespace heed::runtime
