// The outputs of a decoding graph. An exported model needs these, and not the compiler.
#pragma once

#include <cstdint>
#include "ir/port.h"

namespace heed::driver {

inline ir::Port log_probabilities_port() { return ir::Port::result("log_probabilities"); }

// The largest log-probability in each run of so many tokens. Search then reads only the runs that
// could hold a candidate.
inline constexpr std::int64_t kTokensPerPeak = 64;
inline ir::Port peaks_port() { return ir::Port::result("peaks"); }

// A GPU sends only so many of the likeliest runs, unless search asks for more.
inline constexpr std::int64_t kShortlistSize = 8;
// Their log-probabilities, and then those of the last, short run.
inline ir::Port shortlist_port() { return ir::Port::result("shortlist"); }
// Their numbers, the best first.
inline ir::Port shortlist_runs_port() { return ir::Port::result("shortlist_runs"); }

}  // namespace heed::driver
