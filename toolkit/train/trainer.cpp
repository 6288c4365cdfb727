#include "toolkit/train/trainer.h"

#include <fmt/core.h>
#include <cmath>
#include "driver/arguments.h"

namespace heed::toolkit {
namespace {

constexpr const char* kSteps = "steps";
constexpr const char* kPending =
    "pending";  // The batches accumulated so far, their tokens and their loss.

TrainOptions checked(TrainOptions options, const frontend::Model& model) {
  check_update(options);
  if (options.schedule.kind == Schedule::Kind::Plateau)
    throw UserError("--schedule plateau needs validations; give each step its own --lr instead");
  TrainingStep::require_room(model.interface().parameters, options, Cluster(), 1);
  return options;
}

}  // namespace

Trainer::Trainer(const driver::Spec& spec, const frontend::Model& model,
                 std::shared_ptr<runtime::WeightStore> weights, driver::Engine& engine,
                 TrainOptions options, Precision precision)
    : model_(model),
      weights_(std::move(weights)),
      engine_(engine),
      options_(checked(std::move(options), model)),
      training_(spec, model, options_, engine, alone_, weights_) {
  training_.use(std::make_unique<TrainingProgram>(model, options_, engine, precision));
  training_.survive_bad_batches();
  adopt_weights();
}

std::pair<std::uint64_t, std::uint64_t> Trainer::versions() const {
  return {weights_->version(), training_.model()->version()};
}

// The optimiser needs the weights in a block of its own, and the stores then point there.
void Trainer::adopt_weights() {
  if (seen_ == versions()) return;
  if (seen_.first != 0) training_.complete_state();
  training_.weights().load(weights_->parameters());
  if (ParameterBlock* average = training_.average()) {
    // Until there has been an update, the average starts from whatever the weights are.
    const bool restarts = seen_.first == 0 || (updates_ == 0 && seen_.second == versions().second);
    average->load((restarts ? weights_ : training_.model())->parameters());
  }
  training_.publish();
  seen_ = versions();
}

std::shared_ptr<runtime::WeightStore> Trainer::averaged() {
  adopt_weights();
  return training_.average() != nullptr ? training_.model() : nullptr;
}

Trainer::Step Trainer::step(const runtime::Tensors& inputs, std::optional<double> rate) {
  if (options_.steps > 0 && updates_ >= options_.steps)
    throw UserError(fmt::format("all {} --steps have been taken", options_.steps));
  driver::require_reachable(inputs, engine_.device());
  runtime::Inputs batch = driver::check_arguments(inputs, model_.interface());
  adopt_weights();
  const std::int64_t earlier = training_.pending().batches;
  batch.key = dropout_key(options_.seed, updates_, earlier);
  if (earlier + 1 >= options_.accumulate) return update(std::move(batch), rate);

  // The batch is kept for a diagnosis, and its caller may meanwhile fill the arrays again.
  for (auto& [name, tensor] : batch.tensors) tensor = clone(tensor, tensor.type);
  const LossSum own = training_.accumulate(std::move(batch));
  return {own.loss / static_cast<double>(own.tokens)};
}

std::optional<Trainer::Step> Trainer::flush(std::optional<double> rate) {
  if (training_.pending().batches == 0) return {};
  adopt_weights();
  return update({}, rate);
}

Trainer::Step Trainer::update(std::optional<runtime::Inputs> last, std::optional<double> rate) {
  const StepResult result = training_.update(
      std::move(last), rate.value_or(options_.schedule.rate(updates_ + 1, options_.steps)),
      updates_ + 1);
  seen_ = versions();
  Step step{result.sum.loss / static_cast<double>(result.sum.tokens), !result.applied};
  if (result.applied) {
    ++updates_;
    skipped_in_a_row_ = 0;
    return step;
  }
  ++skipped_;
  ++skipped_in_a_row_;
  if (skipped_ == 1 || skipped_in_a_row_ == kMostSkippedInARow)
    step.cause = training_.explain(result);
  return step;
}

Blocks Trainer::own_blocks() {
  Blocks blocks = training_.state();
  blocks.erase("weights");
  if (ParameterBlock* accumulated = training_.accumulated()) blocks["accumulated"] = accumulated;
  return blocks;
}

runtime::Tensors Trainer::state() {
  adopt_weights();
  runtime::Tensors state{{kSteps, runtime::make_tensor({}, {static_cast<double>(updates_)})}};
  for (const auto& [block_name, block] : own_blocks()) {
    for (const auto& [name, tensor] : block->tensors())
      state[fmt::format("{}.{}", block_name, name)] = clone(tensor, runtime::DType::F32);
  }
  const auto [loss, tokens, batches] = training_.pending();
  if (options_.accumulate > 1)
    state[kPending] = runtime::make_tensor(
        {3}, {static_cast<double>(batches), static_cast<double>(tokens), loss});
  return state;
}

void Trainer::restore(const runtime::Tensors& state) {
  adopt_weights();
  training_.complete_state();
  for (const auto& [name, block] : own_blocks()) {
    for (std::size_t i = 0; i < block->parameters().size(); ++i)
      block->load(i, state.at(fmt::format("{}.{}", name, block->parameters()[i].name)));
  }
  updates_ = std::llround(to_doubles(state.at(kSteps))[0]);
  if (const ParameterBlock* accumulated = training_.accumulated()) {
    accumulated->upload();
    const std::vector<double> pending = to_doubles(state.at(kPending));
    training_.set_pending({pending[2], std::llround(pending[1]), std::llround(pending[0])});
  }
  training_.publish();
  seen_ = versions();
}

}  // namespace heed::toolkit
