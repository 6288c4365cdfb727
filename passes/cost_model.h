// The choices among ways to compute the same values, each made from what it costs on the target.
// Fusion and scheduling both ask here. The sizes within one schedule are in schedule.cpp.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "passes/options.h"

namespace heed::passes::cost {

// The most nodes that one stored value may compute on the way. It bounds the size of a kernel's
// code, and the depth of the emitter's recursion.
inline constexpr int kMostInlinedNodes = 96;

// Handing a task to a thread costs about as much as this many elements of elementwise work.
inline constexpr std::int64_t kTaskElements = 4096;

// Lengths are not known while compiling. This guess affects only the size of tasks.
inline constexpr std::int64_t kTypicalLength = 16;

// Whether training should compute attention's weights again in the backward pass. From about this
// length on, those of the shipped Transformer take more memory than all its other values.
inline bool recomputes_attention(std::int64_t longest) { return longest >= 400; }

// Whether a product's result, such as logits, should be used up a few rows at a time, by the
// product's own kernel. The weight is then read more often, which pays once even a small batch's
// result would not fit in the cache. One step of a loop, or a GPU, has too few rows for it.
inline bool consumes_whole_rows(const ir::TargetInfo& target, const ir::Node& product,
                                bool in_loop) {
  constexpr std::int64_t kSmallBatch = 64;
  return !target.gpu && !in_loop && !product.type.rows.empty() &&
         kSmallBatch * product.type.shape[0] * 4 >= target.cache_bytes;
}

// How many rows a thread needs before it should take rows of its own. It then multiplies them by
// the whole of the weight, not by its share of the columns, and must have enough arithmetic to
// cover the time that reading the weight takes.
inline std::int64_t rows_for_a_thread(const ir::TargetInfo& target, const ir::Type& weight) {
  const ir::ProductTile& tile = target.tile(weight.element);
  const bool cached =
      ir::element_count(weight.shape) * ir::byte_size(weight.element) <= target.cache_bytes / 2;
  return cached ? tile.rows_from_cache : tile.rows_from_memory;
}

// Whether a GPU's vendor library should take a product. Its speed repays the loss of the fused
// epilogue only if the weight is large. Its order of summation changes with the batch, which only
// training can accept.
inline bool uses_library(const CompileOptions& options, const ir::Graph& graph,
                         const ir::Node& product, bool in_loop) {
  constexpr std::int64_t kLeastWeights = 1 << 19;
  const ir::Type& matrix =
      product.type.rows.empty() ? product.type : graph[product.operands[1]].type;
  return options.target.gpu && options.gradients && !in_loop &&
         ir::element_count(matrix.shape) >= kLeastWeights;
}

}  // namespace heed::passes::cost
