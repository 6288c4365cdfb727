#include "passes/pipeline.h"

#include <fmt/core.h>

#include <array>

#include "ir/error.h"
#include "ir/verify.h"
#include "passes/passes.h"

namespace heed::passes {

std::span<const Pass> pipeline() {
  static constexpr std::array kPasses{
      Pass{"narrow", narrow, "Drops the rows that a recurrence does not vary with"},
      Pass{"batch", batch, "Adds a row for the batch and, in decoding, one for the beam"},
      Pass{"fold", simplify, "Folds constants and views, and finds contractions"},
      Pass{"split", split,
           "Splits a product over a concatenation whose parts change at different rates"},
      Pass{"regroup", regroup, "Adds first the terms of a sum that change least"},
      Pass{"distinct", distinct, "Projects an embedding once for each distinct token"},
      Pass{"differentiate", differentiate, "Adds the gradient of the loss"},
      Pass{"simplify", simplify, "Folds again, over the gradient"},
      Pass{"recompute", recompute,
           "For long sequences, lets attention's weights be computed again"},
      Pass{"products", form_products, "Recasts contractions as matrix products of packed weights"},
      Pass{"stage", stage, "For a GPU, takes long sums over the batch in two stages"},
      Pass{"distribute", distribute,
           "Makes a loop of each recurrence, and leaves all else outside"},
      Pass{"fuse", fuse, "Chooses which values are stored, and groups them into kernels"},
  };
  return kPasses;
}

ir::Graph run_pass(const Pass& pass, const ir::Graph& graph, const CompileOptions& options) try {
  ir::Graph result = pass.run(graph, options);
  ir::verify(result);
  return result;
} catch (const InternalError& error) {
  throw InternalError(fmt::format("pass `{}` broke the graph: {}", pass.name, error.what()));
}

ir::Graph optimise(ir::Graph graph, const CompileOptions& options, const Observer& observe) {
  ir::verify(graph);
  for (const Pass& pass : pipeline()) {
    graph = run_pass(pass, graph, options);
    if (observe) observe(pass.name, graph);
  }
  return graph;
}

ir::Graph unoptimised(const ir::Graph& graph, const CompileOptions& options) {
  return differentiate(batch(graph, options), options);
}

}  // namespace heed::passes
