// The two kinds of failure: the user's mistake, and Heed's own.
#pragma once

#include <stdexcept>
#include <string>

namespace heed {

// A mistake in the user's flags, spec or files. The message names the cause.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A broken invariant: a bug in Heed.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

inline void require(bool holds, const char* invariant) {
  if (!holds) throw InternalError(invariant);
}

}  // namespace heed
