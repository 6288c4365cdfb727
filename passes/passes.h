// The graph passes, one file each. pipeline.cpp gives their order.
#pragma once

#include "ir/graph.h"
#include "passes/pipeline.h"

namespace heed::passes {

// Drops the rows that a recurrence, and what follows from it, does not vary with.
ir::Graph narrow(const ir::Graph& graph, const CompileOptions& options);

// Turns the graph of one example into that of a batch and, in search, of each example's beams.
ir::Graph batch(const ir::Graph& graph, const CompileOptions& options);

// Folds constants, cancels views, and finds the contractions in sums of products.
ir::Graph simplify(const ir::Graph& graph, const CompileOptions& options);

// Splits a contraction over a concatenation whose parts could be computed at different rates.
ir::Graph split(const ir::Graph& graph, const CompileOptions& options);

// Orders each sum so that the terms that change least are added first.
ir::Graph regroup(const ir::Graph& graph, const CompileOptions& options);

// Projects each distinct token of a batch once.
ir::Graph distinct(const ir::Graph& graph, const CompileOptions& options);

// Reverse-mode differentiation.
ir::Graph differentiate(const ir::Graph& graph, const CompileOptions& options);

// For long sequences, takes each softmax apart, so that its weights need not be stored.
ir::Graph recompute(const ir::Graph& graph, const CompileOptions& options);

// Recasts contractions as matrix products over packed, and perhaps rounded, operands.
ir::Graph form_products(const ir::Graph& graph, const CompileOptions& options);

// For a GPU, takes long sums over the batch in two stages.
ir::Graph stage(const ir::Graph& graph, const CompileOptions& options);

// Makes a scan of each recurrence. Whatever is on no cycle is left outside, and runs for all steps
// at once.
ir::Graph distribute(const ir::Graph& graph, const CompileOptions& options);

// Groups the nodes of a distributed graph into kernels.
ir::Graph fuse(const ir::Graph& graph, const CompileOptions& options);

}  // namespace heed::passes
