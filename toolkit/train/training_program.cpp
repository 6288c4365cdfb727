#include "toolkit/train/training_program.h"

#include <algorithm>
#include <set>
#include "passes/cost_model.h"
#include "toolkit/train/init.h"

namespace heed::toolkit {

driver::Parameters with_frozen(driver::Parameters parameters, const TrainOptions& options) {
  for (const std::size_t i : select_parameters(parameters, options.freeze, "--freeze")) {
    parameters[i].frozen = true;
  }
  if (std::ranges::all_of(parameters, &frontend::Parameter::frozen)) {
    throw UserError("the model has no parameter to train");
  }
  return parameters;
}

TrainingProgram::TrainingProgram(const frontend::Model& model, const TrainOptions& options,
                                 driver::Engine& engine, std::optional<Precision> precision)
    : graph_(model.graph(frontend::Mode::Train)),
      reported_(model.interface().target.empty() ? ir::Port::loss() : ir::Port::cross_entropy()),
      engine_(engine),
      precision_(precision ? precision : engine.options().precision) {
  std::erase_if(graph_.outputs, [&](const ir::Output& output) {
    return output.port != ir::Port::loss() && output.port != reported_;
  });
  std::set<std::string> names;
  for (const frontend::Parameter& parameter :
       driver::trained(with_frozen(model.interface().parameters, options)))
    names.insert(parameter.name);
  driver::differentiate_only(graph_, names);
}

runtime::Program TrainingProgram::build(Variant variant) const {
  return engine_.build(graph_, [&](CompileOptions& options) {
    options.gradients = true;
    options.long_sequences = variant.long_sequences;
    options.in_place = variant.in_place;
    options.precision = precision_;
  });
}

void TrainingProgram::expect(std::int64_t longest) {
  if (expected_) return;
  expected_ = {.long_sequences = passes::cost::recomputes_attention(longest)};
  pending_ = std::async(std::launch::async, &TrainingProgram::build, this, *expected_);
}

TrainingProgram::Variant TrainingProgram::variant_for(const runtime::Inputs& batch) const {
  const auto is_on_device = [](const auto& entry) { return entry.second.device != nullptr; };
  return expected_.value_or(Variant{passes::cost::recomputes_attention(batch.batch.longest()),
                                    std::ranges::any_of(batch.tensors, is_on_device)});
}

runtime::Program TrainingProgram::get(Variant variant) {
  return variant == expected_ ? pending_.get() : build(variant);
}

}  // namespace heed::toolkit
