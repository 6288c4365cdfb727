#include "passes/pipeline.h"

#include <fmt/core.h>

#include <array>

#include "ir/error.h"
#include "ir/verify.h"
#include "passes/passes.h"

namespace heed::passes {

std::span<const Pass> pipeline() {
  static constexpr std::array kPasses{
      Pass{"narrow", narrow},
      Pass{"batch", batch},
      Pass{"fold", simplify},
      Pass{"split", split},
      Pass{"regroup", regroup},
      Pass{"distinct", distinct},
      Pass{"differentiate", differentiate},
      Pass{"simplify", simplify},
      Pass{"products", form_products},
      Pass{"distribute", distribute},
      Pass{"fuse", fuse},
  };
  return kPasses;
}

ir::Graph optimise(ir::Graph graph, const Options& options, const Observer& observe) {
  ir::verify(graph);
  for (const Pass& pass : pipeline()) {
    try {
      graph = pass.run(graph, options);
      ir::verify(graph);
    } catch (const InternalError& error) {
      throw InternalError(fmt::format("pass `{}` broke the graph: {}", pass.name, error.what()));
    }
    if (observe) observe(pass.name, graph);
  }
  return graph;
}

ir::Graph unoptimised(const ir::Graph& graph, const Options& options) {
  return differentiate(batch(graph, options), options);
}

}  // namespace heed::passes
