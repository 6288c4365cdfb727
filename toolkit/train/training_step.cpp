#include "toolkit/train/training_step.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include "driver/arguments.h"
#include "runtime/random.h"
#include "toolkit/train/diagnose.h"

namespace heed::toolkit {
namespace {

using Tally = Tallies::Name;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

std::optional<ParameterBlock> block_if(bool wanted, const ParameterBlock& like) {
  return wanted ? std::optional(like.trained_like()) : std::nullopt;
}

bool is_finite(const ParameterBlock& block) {
  block.download();
  return std::ranges::all_of(std::span(block.data(), ir::element_count(block.trained_shape())),
                             [](float value) { return std::isfinite(value); });
}

// This rank's run of the examples, as [first, end). Each has about the same number of elements.
std::pair<std::int64_t, std::int64_t> share_of(const runtime::BatchShape& batch,
                                               const frontend::Interface& interface,
                                               const Cluster& cluster) {
  std::vector<std::int64_t> middles;  // Of each example, in half elements.
  std::int64_t total = 0;
  for (std::int64_t example = 0; example < batch.size; ++example) {
    std::int64_t elements = 0;
    for (const frontend::Input& input : interface.inputs) {
      std::int64_t own = ir::element_count(input.shape);
      for (const int length : input.lengths) own *= batch.lengths[length][example];
      elements += own;
    }
    middles.push_back(total + elements);
    total += 2 * elements;
  }
  const auto start = [&](int rank) {
    return std::ranges::lower_bound(middles, total * rank / cluster.size()) - middles.begin();
  };
  const bool is_last = cluster.rank() + 1 == cluster.size();
  return {start(cluster.rank()), is_last ? batch.size : start(cluster.rank() + 1)};
}

// What each rank adds to a step.
struct Totals {
  double loss = 0;
  double squared_norm = 0;
};

}  // namespace

std::uint64_t dropout_key(std::uint64_t seed, std::int64_t step, std::int64_t batch) {
  return runtime::Random(
             "dropout", {seed, static_cast<std::uint64_t>(step), static_cast<std::uint64_t>(batch)})
      .bits();
}

void TrainingStep::require_room(const driver::Parameters& parameters, const TrainOptions& options,
                                const Cluster& cluster, int ranks) {
  // Every weight is packed both ways. A trained one has a gradient, two moments and a best so far.
  const int more = (options.accumulate > 1 ? 1 : 0) + (options.average > 0 ? 1 : 0) +
                   (cluster.size() > 1 ? 1 : 0);
  driver::require_memory(with_frozen(parameters, options), 3 * ranks, (4 + more) * ranks);
}

TrainingStep::TrainingStep(driver::Spec spec, frontend::Model model, const TrainOptions& options,
                           driver::Engine& engine, Cluster& cluster,
                           std::shared_ptr<runtime::WeightStore> weights)
    : spec_(std::move(spec)),
      model_(std::move(model)),
      options_(options),
      engine_(engine),
      cluster_(cluster),
      weights_(with_frozen(model_.interface().parameters, options), engine.device()),
      gradients_(weights_.trained_like()),
      total_(block_if(options.accumulate > 1, weights_)),
      average_(block_if(options.average > 0, weights_)),
      store_(std::move(weights)),
      trained_(weights_.tensors()),
      tallies_(weights_.device()),
      exchange_(summed(), cluster, engine),
      optimiser_(options.optimiser, weights_, summed(), engine, exchange_.own()) {
  for (const frontend::Parameter& parameter : weights_.parameters()) {
    if (parameter.frozen) trained_.erase(parameter.name);
  }
  if (total_) accumulate_.emplace(*total_, gradients_, engine, exchange_.shards());
  if (average_) follow_.emplace(*average_, weights_, engine, exchange_.own());
}

Blocks TrainingStep::state() {
  Blocks blocks{{"weights", &weights_}};
  if (average_) blocks["average"] = &*average_;
  for (auto& [name, block] : optimiser_.state()) blocks[name] = &block;
  return blocks;
}

void TrainingStep::publish() {
  for (const auto& [name, block] : state()) block->upload();
  store_->replace(weights_.tensors());
  if (!average_) return;
  averaged_->replace(weights_.tensors());
  averaged_->replace(average_->tensors());
}

runtime::Tensors TrainingStep::host_model() const {
  runtime::Tensors model = average_ ? average_->host_tensors() : runtime::Tensors{};
  model.merge(weights_.host_tensors());
  return model;
}

void TrainingStep::complete_model() {
  (average_ ? *average_ : weights_).download();
  if (!average_) return;
  exchange_.publish(*average_);
  averaged_->replace(average_->tensors());
}

void TrainingStep::complete_state() {
  for (const auto& [name, block] : state()) {
    block->download();
    if (block != &weights_) exchange_.collect(*block);
  }
}

TrainingStep::Runnable::Runnable(const runtime::Program& program, TrainingStep& step)
    : executable(program, step.engine_.pool(), step.store_),
      watch(executable, step.gradients_, step.exchange_.shards()) {
  for (const auto& [name, gradient] : step.gradients_.tensors())
    executable.bind(executable.port(ir::Port::parameter(name).gradient()),
                    gradient.view(gradient.shape.size()));
  executable.bind(executable.port(ir::Port::loss()), step.tallies_.view(Tally::Loss));
  if (const std::optional<runtime::PortHandle> port = executable.find(ir::Port::cross_entropy()))
    executable.bind(*port, step.tallies_.view(Tally::CrossEntropy));
}

TrainingStep::Runnable& TrainingStep::runnable(TrainingProgram::Variant variant) {
  if (!runnables_.contains(variant)) runnables_.try_emplace(variant, program_->get(variant), *this);
  return runnables_.at(variant);
}

void TrainingStep::use(std::unique_ptr<TrainingProgram> program) {
  runnables_.clear();
  program_ = std::move(program);
  if (program_->expected()) runnable(*program_->expected()).executable.prepare();
}

// NaN if the loss that is minimised is not finite.
double TrainingStep::reported_loss() const {
  if (!std::isfinite(tallies_.read(Tally::Loss))) return kNaN;
  return tallies_.read(program_->reported() == ir::Port::loss() ? Tally::Loss
                                                                : Tally::CrossEntropy);
}

double TrainingStep::differentiate(runtime::Executable& executable, const runtime::Inputs& batch,
                                   std::int64_t first_example) {
  executable.load(batch);
  executable.run(batch.key, first_example);
  tallies_.request();
  return reported_loss();
}

LossSum TrainingStep::record(runtime::Inputs batch, double loss) {
  const LossSum own{loss, driver::target_tokens(batch.batch, model_.interface()), 1};
  pending_.sum.loss += own.loss;
  pending_.sum.tokens += own.tokens;
  ++pending_.sum.batches;
  pending_.batches.push_back(std::move(batch));
  return own;
}

LossSum TrainingStep::add_share(runtime::Inputs batch, bool last) {
  Runnable& program = runnable_for(batch);
  const std::pair share = share_of(batch.batch, model_.interface(), cluster_);
  double loss = 0;
  const auto compute = [&] {
    const auto [first, end] = share;
    if (first < end) {
      loss = differentiate(program.executable, batch.slice(first, end - first), first);
    } else {
      std::fill_n(gradients_.data(), ir::element_count(gradients_.trained_shape()), 0.0F);
    }
  };
  const auto finished = [&](const Shard& shard) {
    if (accumulate_) (*accumulate_)(shard, pending_.sum.batches > 0 ? 1 : 0, 1);
    if (last) exchange_.offer(shard);
  };
  if (cluster_.size() > 1) {
    program.watch.during(compute, finished);
  } else {
    // With nothing to send early, a batch that throws can leave the sum as it was.
    compute();
    for (const Shard& shard : exchange_.shards()) finished(shard);
  }
  return record(std::move(batch), loss);
}

LossSum TrainingStep::accumulate(runtime::Inputs batch) {
  require(total_.has_value(), "only a step that has a block for them accumulates gradients");
  return add_share(std::move(batch), false);
}

// Gradients are sums over tokens until the update divides by the whole step's, so each rank counts
// for as many real tokens as it had.
bool TrainingStep::update_with_ranks(std::optional<runtime::Inputs> last, double rate,
                                     std::int64_t count) {
  exchange_.reduce([&] {
    if (last) add_share(*std::move(last), true);
  });
  LossSum& sum = pending_.sum;
  Totals own{std::exchange(sum.loss, 0)};
  for (const Shard& shard : exchange_.own()) {
    exchange_.total(shard);
    own.squared_norm += optimiser_.squared_norm(shard);
  }
  double squared_norm = 0;
  for (const Totals& totals : cluster_.gather(own)) {
    sum.loss += totals.loss;
    squared_norm += totals.squared_norm;
  }
  if (!is_applied(sum.loss, squared_norm)) return false;
  exchange_.publish(weights_, [&](const Shard& shard) {
    optimiser_.update(shard, squared_norm, 1 / static_cast<double>(sum.tokens), rate, count);
  });
  store_->replace(trained_);
  return true;
}

// The whole step is queued before the host waits for its loss, and the update then runs while the
// host makes the next batch.
bool TrainingStep::update_on_device(std::optional<runtime::Inputs> last, double rate,
                                    std::int64_t count) {
  LossSum& sum = pending_.sum;
  runtime::Executable* executable = last ? &runnable_for(*last).executable : nullptr;
  std::int64_t tokens = sum.tokens;
  if (last) {
    executable->load(*last);
    executable->start(last->key);
    if (survives_bad_batches_) executable->finish();
    if (accumulate_) (*accumulate_)(sum.batches > 0 ? 1 : 0, 1);
    tokens += driver::target_tokens(last->batch, model_.interface());
  } else {
    // The update looks at the latest loss, which may be that of a step that was skipped.
    weights_.device()->fill(tallies_.view(Tally::Loss).data, std::byte{0}, sizeof(float));
  }
  optimiser_.measure(tallies_.view(Tally::SquaredNorm));
  tallies_.request();
  const double scale = std::isfinite(sum.loss) ? 1 / static_cast<double>(tokens) : kNaN;
  optimiser_.update(tallies_.view(Tally::SquaredNorm), tallies_.view(Tally::Loss), scale, rate,
                    count);
  store_->replace(trained_);
  if (last) {
    executable->prepare();
    executable->finish();
    record(*std::move(last), reported_loss());
  }
  return is_applied(sum.loss, tallies_.read(Tally::SquaredNorm));
}

StepResult TrainingStep::update(std::optional<runtime::Inputs> last, double rate,
                                std::int64_t count) {
  require(last || pending_.sum.batches > 0, "an update has a batch");
  pending_.applied = weights_.device() != nullptr ? update_on_device(std::move(last), rate, count)
                                                  : update_with_ranks(std::move(last), rate, count);
  if (follow_ && pending_.applied) {
    // The decay starts low, so that the average soon forgets the initial weights.
    const auto age = static_cast<double>(count);
    const double decay = std::min(options_.average, (1 + age) / (10 + age));
    (*follow_)(decay, 1 - decay);
    averaged_->replace(average_->tensors());
  }
  return std::exchange(pending_, {});
}

// The interpreter is slow, so compiled code first finds one example that fails by itself.
std::string TrainingStep::explain(const StepResult& step) {
  for (const runtime::Inputs& batch : step.batches) {
    for (std::int64_t example = 0; example < batch.batch.size; ++example) {
      runtime::Inputs alone = batch.slice(example, 1);
      if (std::isfinite(differentiate(runnable_for(batch).executable, alone)) &&
          is_finite(gradients_))
        continue;
      alone.tensors.merge(weights_.tensors());
      return diagnose(spec_, model_, program_->graph(), alone);
    }
  }
  if (std::ssize(step.batches) < step.sum.batches)
    return "the cause may be a batch from before the state was saved";
  return "no one example is at fault: the gradient's norm is too large for f32";
}

}  // namespace heed::toolkit
