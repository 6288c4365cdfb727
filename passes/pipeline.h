// The passes, in order, from the front end's graph to one that is ready to be planned.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "ir/graph.h"
#include "passes/options.h"

namespace heed::passes {

struct Pass {
  std::string_view name;
  ir::Graph (*run)(const ir::Graph&, const CompileOptions&);
  std::string_view summary;
};

std::span<const Pass> pipeline();

// Runs one pass, and verifies its result.
ir::Graph run_pass(const Pass& pass, const ir::Graph& graph, const CompileOptions& options);

using Observer = std::function<void(std::string_view pass, const ir::Graph& after)>;

// Runs the whole pipeline, verifying the graph after each pass.
ir::Graph optimise(ir::Graph graph, const CompileOptions& options, const Observer& observe = {});

// Batches and differentiates, and nothing else: the graph for the interpreter.
ir::Graph unoptimised(const ir::Graph& graph, const CompileOptions& options);

}  // namespace heed::passes
