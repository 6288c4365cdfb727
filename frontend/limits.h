// The bounds that make every spec compile, or fail, quickly and in little memory.
#pragma once

#include <cstdint>

namespace heed::frontend {

inline constexpr int kMaxFileBytes = 1 << 20;
inline constexpr int kMaxFiles = 64;
inline constexpr int kMaxNameLength = 64;
inline constexpr int kMaxErrors = 20;
inline constexpr int kMaxRepeats = 100;  // Of errors that were reported already, as in a loop.

inline constexpr int kMaxNesting = 100;  // Of blocks and expressions, in one routine.
inline constexpr int kMaxCallDepth = 32;
inline constexpr int kMaxDepth = 400;  // Of blocks and expressions, through all open calls.
inline constexpr int kMaxSteps = 1'000'000;
inline constexpr int kMaxNodes = 100'000;

// Ids pass through floats, which count exactly this far.
inline constexpr std::int64_t kMaxAxisSize = 1 << 24;
inline constexpr int kMaxAxisParts = 16;
inline constexpr std::int64_t kMaxElements = (std::int64_t{1} << 31) - 1;
inline constexpr int kMaxRank = 8;
// Of what is written out once for each step: loops over an axis, stacks, windows, lists.
inline constexpr int kMaxUnroll = 256;

}  // namespace heed::frontend
