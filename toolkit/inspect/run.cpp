// Evaluates a model or a function once, by the interpreter or by compiled code.
#include "toolkit/inspect/run.h"

#include "driver/weights.h"
#include "passes/pipeline.h"
#include "runtime/interpreter.h"
#include "toolkit/inspect/feeds.h"

namespace heed::runtime {

Loaded load_parameters(const Spec& spec, const std::string& weights, std::uint64_t seed) {
  // Arrays hold doubles: the parameters, a copy in the feed, and the gradients.
  const auto [model, block] = check_with_weights(spec, weights, seed, 8);
  return {model, block.arrays()};
}

Arrays run_once(const Loaded& loaded, const RunOptions& options, Engine& engine) {
  const frontend::Interface& interface = loaded.model.interface();
  auto [feed, batched] = make_feed(read_inputs(options.inputs, interface), interface);
  feed.arrays.insert(loaded.parameters.begin(), loaded.parameters.end());
  feed.key = options.seed;
  const ir::Graph graph = loaded.model.graph(frontend::Mode::Run, options.watched);
  CompileOptions how = engine.options();
  how.gradients = how.input_gradients = options.gradients;

  const ir::Graph plain = passes::unoptimised(graph, resolved(how));
  Arrays outputs = options.interpret ? interpret(plain, feed)
                                     : evaluate(compile(graph, how), feed, engine.pool());
  for (const ir::Output& output : plain.outputs) {
    ir::Shape& shape = outputs.at(output.name).shape;
    if (!batched && plain[output.value].type.rows.has(ir::kBatch)) shape.erase(shape.begin());
  }
  if (interface.target.empty()) outputs.erase("cross_entropy");
  // What the loss does not depend on is absent from the graph, and its gradient is zero.
  const auto add_zeros = [&](const std::string& name, bool drop_batch) {
    const Array& like = feed.arrays.at(name);
    if (!options.gradients || outputs.contains("grad." + name)) return;
    outputs["grad." + name] = {{like.shape.begin() + (drop_batch ? 1 : 0), like.shape.end()},
                               std::vector<double>(like.values.size())};
  };
  for (const frontend::Parameter& parameter : interface.parameters) {
    if (!parameter.frozen) add_zeros(parameter.name, false);
  }
  for (const frontend::Input& input : interface.inputs) {
    if (input.vocabulary.empty()) add_zeros(input.name, !batched);
  }
  return outputs;
}

}  // namespace heed::runtime
