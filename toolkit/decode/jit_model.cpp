#include "toolkit/decode/jit_model.h"

#include "driver/decoding.h"

namespace heed::toolkit {
namespace {

std::vector<std::string> watched_names(const frontend::Model& model, const Watching& watching) {
  if (watching.kind == Watching::Kind::Named) return watching.names;
  if (watching.kind == Watching::Kind::All) return driver::predictable_watches(model);
  const std::optional<std::string> alignment = alignment_watch(model);
  return alignment ? std::vector{*alignment} : std::vector<std::string>{};
}

}  // namespace

std::optional<std::string> alignment_watch(const frontend::Model& model) {
  return find_alignment(driver::decoding_graph(model, driver::predictable_watches(model)),
                        text_fields(model.interface()));
}

Generator::Model jit_model(const frontend::Model& model,
                           std::shared_ptr<runtime::WeightStore> weights,
                           const TargetLengths& lengths, driver::Engine& engine) {
  driver::require_target(model.interface());
  const auto build = [model, &engine](const Watching& watching) -> DecodingProgram {
    ir::Graph graph = driver::decoding_graph(model, watched_names(model, watching),
                                             engine.options().gpu.has_value());
    runtime::Program program = engine.build(graph, driver::for_decoding);
    return {std::move(graph), std::move(program)};
  };
  return {model.interface().task, text_fields(model.interface()), lengths, std::move(weights),
          build};
}

}  // namespace heed::toolkit
