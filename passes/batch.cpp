// Batching adds one row to every value that differs between examples. No masks are needed: each
// index runs to its own example's length. Beams are a second level, added the same way to what
// depends on the previous token, so that they share the encoder's values.
#include <functional>

#include "ir/builder.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

namespace heed::passes {
namespace {

using namespace ir;

void spread(Graph& graph, IndexId index, const std::function<bool(const Node&)>& varies) {
  const std::vector<bool> varying = graph.dependents(varies);
  for (Value value = 0; value < graph.size(); ++value) {
    if (varying[value]) graph.nodes[value].type.rows |= {index};
  }
}

}  // namespace

Graph batch(const Graph& graph, const CompileOptions& options) {
  Graph result = prune(graph);
  if (result.batched) return result;
  result.batched = true;
  spread(result, kBatch, [](const Node& node) {
    return !node.type.rows.empty() || node.is<op::Input, op::Random, op::Length>();
  });
  Rows levels{kBatch};
  if (options.beams && result.stepped) {
    result.lengths.emplace_back("Beam");
    const IndexId beam = result.add_index("beam", static_cast<int>(result.lengths.size()) - 1);
    result.beam = beam;
    spread(result, beam, [&](const Node& node) {
      return node.is<op::Input>() && node.type.rows.has(*result.stepped);
    });
    levels |= {beam, *result.stepped};
  }
  Builder builder(result);
  for (Output& output : result.outputs) {
    builder.locate(result[output.value].where);
    output.value = output.total
                       ? builder.name(builder.sum(output.value, {kBatch}), output.port.text())
                       : builder.expand(output.value, levels, builder.type(output.value).shape);
    output.total = false;
  }
  return result;
}

}  // namespace heed::passes
