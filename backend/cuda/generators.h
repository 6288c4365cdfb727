// The GPU's kernel generators. Each emits the code of one thread, and fills in its launch.
#pragma once

#include "backend/cuda/cuda.h"
#include "backend/cuda/domain.h"

namespace heed::backend::cuda {

// The threads that take one point of a kernel's rows through its loop nests together.
struct Group {
  int size = 1;
  Int thread;    // Within the group.
  Int exchange;  // Shared memory, with kExchangeBytes for each of its threads.
  // In a kernel without rows the group is a whole block, and blocks share out the features.
  bool shares_features = false;
};

inline constexpr std::int64_t kExchangeBytes = 16;

// Elementwise loop nests, reductions and attention, as a launch of their own.
void generate_rows(ThreadEmitter& emitter);
// The same within a scan's launch. Returns how many groups a block has.
int emit_rows(ThreadEmitter& emitter, Int exchange, Int scratch);
// The address of this block's scratch, which follows `shared_bytes` if it is in shared memory.
Int block_scratch(ThreadCode& code, std::int64_t shared_bytes);

// The stored values, inputs and parameters that are loaded to compute `wanted`.
std::set<ir::Value> loaded_values(const ir::Graph& graph, std::vector<ir::Value> wanted);

// A value that is not pointwise, at one point of the kernel's rows.
void emit_reduction(ThreadEmitter& emitter, ir::Value value, const Point& point,
                    const Group& group);
// A guess at how many terms that value has at one point, over all its elements.
std::int64_t typical_terms(const ThreadEmitter& emitter, ir::Value value);

// A whole table's gradient, such as an embedding's.
void generate_scatter(ThreadEmitter& emitter);

// A matrix product and its epilogue, as a launch of their own.
void generate_product(ThreadEmitter& emitter);
// Zeroes the padding of each value that has rows. Those values must all have the same rows.
void generate_clear(ThreadEmitter& emitter, const std::vector<ir::Value>& values);

// `count` elements of a stored value from `first` on, along `axis`, with zeros past its end.
Lanes read_padded(ThreadEmitter& emitter, ir::Value value, const Access& first, int axis,
                  int count);

// Whether a scan can be one launch, with the weights of its products in shared memory.
bool fits_on_chip(const ir::Plan& plan, const ir::Step& scan, const Gpu& gpu);
void generate_scan(ThreadCode& code, const ir::Plan& plan, const ir::Step& scan, const Gpu& gpu);

}  // namespace heed::backend::cuda
