#include "toolkit/train/trainer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/random.h"

namespace heed::runtime {
namespace {

TrainOptions checked(TrainOptions options, const Weights& weights) {
  check_update(options);
  if (options.schedule.kind == Schedule::Kind::Plateau)
    throw UserError("--schedule plateau needs validations; give each step its own --lr instead");
  if (std::ranges::all_of(weights.parameters(), &frontend::Parameter::frozen))
    throw UserError("the model has no parameter to train");
  require_memory(weights.parameters(), 6);
  return options;
}

}  // namespace

Trainer::Trainer(Function& function, Weights& weights, Engine& engine, TrainOptions options,
                 Precision precision)
    : function_(function),
      options_(checked(std::move(options), weights)),
      gradients_(weights.parameters(), weights.device()),
      optimiser_(options_.optimiser, weights, gradients_, engine),
      request_{.mode = frontend::Mode::Train, .outputs = {"loss"}, .precision = precision},
      call_{.parameters = tensors_of(weights), .destinations = tensors_of(gradients_, "grad.")} {
  const frontend::Interface& interface = function.model().interface();
  if (!interface.target.empty()) request_.outputs.emplace_back("cross_entropy");
  for (const frontend::Parameter& parameter : interface.parameters) {
    if (!parameter.frozen) request_.differentiated.insert(parameter.name);
  }
}

std::int64_t Trainer::target_tokens(const BatchShape& batch) const {
  const frontend::Interface& interface = function_.model().interface();
  const auto target = std::ranges::find(interface.inputs, interface.target, &frontend::Input::name);
  if (target == interface.inputs.end() || target->lengths.empty()) return batch.size;
  const std::vector<std::int32_t>& lengths = batch.lengths[target->lengths[0]];
  return std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0});
}

Trainer::Step Trainer::step(Tensors inputs, std::optional<double> rate) {
  if (options_.steps > 0 && updates >= options_.steps)
    throw UserError(fmt::format("all {} --steps have been taken", options_.steps));
  Call call = call_;
  call.inputs = std::move(inputs);
  call.key = Random("dropout", {options_.seed, static_cast<std::uint64_t>(updates), 0}).bits();
  const Result result = function_.call(request_, call);
  const auto scalar = [&](const std::string& name) {
    return to_array(result.outputs.at(name)).values[0];
  };
  const auto tokens = static_cast<double>(target_tokens(result.batch));
  const bool applied =
      std::isfinite(scalar("loss")) &&
      optimiser_.update(1 / tokens,
                        rate.value_or(options_.schedule.rate(updates + 1, options_.steps)),
                        updates + 1);
  if (applied) ++updates;
  return {applied, scalar(request_.outputs.back()) / tokens};
}

}  // namespace heed::runtime
