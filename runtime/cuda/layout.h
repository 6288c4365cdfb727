// Where a plan's buffers lie on a GPU, and how large its launches are, for given extents.
#pragma once

#include "ir/placement.h"
#include "runtime/cuda/loaded.h"

namespace heed::runtime::cuda {

// The largest of the caller's inputs that travels with the batch's lengths, and not by itself.
inline constexpr std::int64_t kSmallInputBytes = 256;

struct Geometry {
  std::int64_t blocks = 0;
  std::int64_t shared_bytes = 0;
  std::int64_t block_scratch = 0;
  bool scratch_is_global = false;
};

// The inbox is what the host sends before a run, in one copy: the ir::gpu::Control, the lengths,
// the ancestors and the inputs. The outbox is the host's copy of the arena's outputs.
struct Layout {
  // Throws UserError if a launch would have more to count than 32 bits hold.
  Layout(const ir::Plan& plan, const LoadedProgram& code, ir::Extents extents);

  std::vector<std::uintptr_t> offsets;  // By value, within its space.
  std::vector<std::int64_t> ends;
  std::int64_t arena_bytes = 0;

  std::vector<std::int64_t> lengths;  // In the inbox, as are the next two.
  std::int64_t ancestors = 0;
  std::map<ir::Value, std::int64_t> inbox;
  std::int64_t stepped_inbox_bytes = 0;  // All that changes from step to step comes first.
  std::int64_t inbox_bytes = 0;

  std::map<ir::Value, std::int64_t> outbox;
  std::int64_t outbox_bytes = 0;

  std::vector<std::int64_t> group_scratch;  // By kernel.
  std::map<const ir::gpu::Launch*, Geometry> launches;
  std::int64_t scratch_bytes = 0;  // In global memory.
};

// Padding included.
std::int64_t count_points(ir::Rows rows, ir::Extents extents);

}  // namespace heed::runtime::cuda
