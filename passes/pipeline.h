// The passes, in order, from the front end's graph to one that is ready to be planned.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "ir/graph.h"
#include "passes/remark.h"

namespace heed::passes {

struct Options {
  // Adds an output `grad.NAME`, the gradient of the output `loss`, for each parameter that is not
  // frozen and, with `input_gradients`, for each F32 input.
  bool gradients = false;
  bool input_gradients = false;
  // The gradients are not those of `loss`, but follow from a late input for each F32
  // output, named by seed_name: a product with the Jacobian, for a caller that has its own
  // autodiff.
  bool seeded = false;
  // Gives a stepped graph one more length, the beam width, as the last row of its stepped input and
  // of all that depends on it.
  bool beams = false;
  // What matrix products multiply: F32, BF16 or, without gradients, I8.
  ir::Element operands = ir::Element::F32;
  // Trades arithmetic for memory that is linear in the lengths, in attention outside loops.
  bool long_sequences = false;
  // A GPU multiplies operands as they lie, and wants more parallelism than a processor.
  bool gpu = false;
  // If given, passes add to it what they decide that the final graph will not show.
  Remarks* remarks = nullptr;
};

// No spec can give an input such a name.
inline std::string seed_name(const std::string& output) { return "gradient of " + output; }

struct Pass {
  std::string_view name;
  ir::Graph (*run)(const ir::Graph&, const Options&);
  std::string_view summary;
};

std::span<const Pass> pipeline();

// Runs one pass, and verifies its result.
ir::Graph run_pass(const Pass& pass, const ir::Graph& graph, const Options& options);

using Observer = std::function<void(std::string_view pass, const ir::Graph& after)>;

// Runs the whole pipeline, verifying the graph after each pass.
ir::Graph optimise(ir::Graph graph, const Options& options, const Observer& observe = {});

// Batches and differentiates, and nothing else: the graph for the interpreter.
ir::Graph unoptimised(const ir::Graph& graph, const Options& options);

}  // namespace heed::passes
