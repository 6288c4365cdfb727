// Asks Linux for the use of AMX's registers, without which the first tile instruction is fatal.
// Exported models ask too, so this needs nothing linked.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace heed::ir {

// Listed among the instructions of a target that has AMX, in words that suit an error message.
inline constexpr const char* kAmxGrant = "the operating system's permission to use AMX";

// A grant lasts, and covers every thread of the process and its forks. Linux refuses before 5.16,
// and while any thread has a signal stack too small for the tiles.
inline bool request_amx() {
#if defined(__x86_64__)
  constexpr int kRequest = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack.
  constexpr int kTileData = 18;     // XFEATURE_XTILEDATA
  return syscall(SYS_arch_prctl, kRequest, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace heed::ir
