// One training step: gradients of each batch, their sum over batches and ranks, the update, and the
// moving average.
#include "toolkit/train/training_step.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "passes/cost_model.h"
#include "passes/pipeline.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/train/diagnose.h"
#include "toolkit/train/init.h"

namespace heed::runtime {
namespace {

using Tally = Tallies::Name;

Parameters with_frozen(Parameters parameters, const TrainOptions& options) {
  for (const std::size_t i : select_parameters(parameters, options.freeze, "--freeze")) {
    parameters[i].frozen = true;
  }
  if (std::ranges::all_of(parameters, &frontend::Parameter::frozen)) {
    throw UserError("the model has no parameter to train");
  }
  return parameters;
}

std::optional<Weights> block_if(bool wanted, const Weights& like) {
  return wanted ? std::optional<Weights>(std::in_place, like.parameters(), like.device())
                : std::nullopt;
}

bool is_finite(const Weights& block) {
  block.download();
  return std::ranges::all_of(std::span(block.data(), ir::element_count(block.trained_shape())),
                             [](float value) { return std::isfinite(value); });
}

// This rank's run of the examples, as [first, end). Each has about the same number of ids.
std::pair<std::size_t, std::size_t> share_of(std::span<const Example> examples,
                                             const Cluster& cluster) {
  std::vector<std::int64_t> middles;  // Of each example, in half ids.
  std::int64_t total = 0;
  for (const Example& example : examples) {
    std::int64_t ids = 0;
    for (const text::Ids& field : example) ids += std::ssize(field);
    middles.push_back(total + ids);
    total += 2 * ids;
  }
  const auto start = [&](int rank) {
    return std::ranges::lower_bound(middles, total * rank / cluster.size()) - middles.begin();
  };
  return {start(cluster.rank()), start(cluster.rank() + 1)};
}

// What each rank adds to a step.
struct Totals {
  double loss = 0;
  double squared_norm = 0;
};

std::string source_line(const Run& run, const ir::Graph& graph, ir::Location where) {
  std::vector<frontend::SourceFile> files = run.model.sources();
  files.insert(files.end(), run.spec.settings.library->begin(), run.spec.settings.library->end());
  std::string line;
  for (const frontend::SourceFile& file : files) {
    if (where.line == 0 || !graph.files[where.file].ends_with(file.path)) continue;
    const std::vector<std::string> lines = text::split(file.text, '\n');
    if (where.line <= std::ssize(lines))
      line = fmt::format("\n{:5} | {}", where.line, lines[where.line - 1]);
  }
  return line;
}

}  // namespace

ir::Graph training_graph(const Run& run, const TrainOptions& options, std::int64_t epoch) {
  Spec spec = run.spec;
  for (const Ramp& ramp : options.ramps) spec.settings.overrides.push_back(ramp.setting(epoch));
  const frontend::Model model = options.ramps.empty() ? run.model : spec.check();
  const Parameters parameters = with_frozen(model.interface().parameters, options);
  const auto same = [](const auto& a, const auto& b) {
    return a.name == b.name && a.shape == b.shape;
  };
  if (!std::ranges::equal(parameters, run.interface().parameters, same)) {
    throw UserError("--ramp may not change the model's parameters");
  }
  ir::Graph graph = model.graph(frontend::Mode::Train);
  for (ir::Node& node : graph.nodes) {
    if (auto* parameter = std::get_if<ir::op::Parameter>(&node.op)) {
      parameter->frozen =
          std::ranges::find(parameters, parameter->name, &frontend::Parameter::name)->frozen;
    }
  }
  return graph;
}

int TrainingStep::copies(const TrainOptions& options, const Cluster& cluster) {
  // Weights, their packed forms, gradients, two moments and the best so far.
  return 7 + (options.accumulate > 1 ? 1 : 0) + (options.average > 0 ? 1 : 0) +
         (cluster.size() > 1 ? 1 : 0);
}

Executable TrainingStep::compile(const ir::Graph& graph, Engine& engine, std::int64_t longest) {
  return engine.build(graph, [&](CompileOptions& options) {
    options.gradients = true;
    options.long_sequences = passes::cost::recomputes_attention(longest);
  });
}

TrainingStep::TrainingStep(const Run& run, const TrainOptions& options, Engine& engine,
                           Cluster& cluster)
    : run_(run),
      options_(options),
      cluster_(cluster),
      weights_(with_frozen(run.interface().parameters, options), engine.device()),
      gradients_(weights_.parameters(), weights_.device()),
      total_(block_if(options.accumulate > 1, weights_)),
      average_(block_if(options.average > 0, weights_)),
      tallies_(weights_.device()),
      exchange_(summed(), cluster, engine),
      optimiser_(options.optimiser, weights_, summed(), engine, exchange_.own()) {
  if (total_) accumulate_.emplace(*total_, gradients_, engine, exchange_.shards());
  if (average_) follow_.emplace(*average_, weights_, engine, exchange_.own());
}

std::map<std::string, Weights*> TrainingStep::state() {
  std::map<std::string, Weights*> blocks{{"weights", &weights_}};
  if (average_) blocks["average"] = &*average_;
  for (auto& [name, block] : optimiser_.state()) blocks[name] = &block;
  return blocks;
}

void TrainingStep::complete_model() {
  model().download();
  if (average_) exchange_.publish(*average_);
}

void TrainingStep::complete_state() {
  for (const auto& [name, block] : state()) {
    block->download();
    if (block != &weights_) exchange_.collect(*block);
  }
}

void TrainingStep::use(Executable program) {
  if (!program_) {
    for (const auto& [name, block] : state()) block->upload();
  }
  program_ = std::move(program);
  weights_.bind(*program_);
  gradients_.bind(*program_, Side::Output, "grad.");
  program_->bind(Side::Output, "loss", tallies_.view(Tally::Loss));
  program_->bind(Side::Output, "cross_entropy", tallies_.view(Tally::CrossEntropy));
  program_->prepare();
  watch_.emplace(*program_, gradients_, exchange_.shards());
}

// NaN if the loss that is minimised is not finite.
double TrainingStep::reported_loss() const {
  if (!std::isfinite(tallies_.read(Tally::Loss))) return std::numeric_limits<double>::quiet_NaN();
  return tallies_.read(run_.codec.target() ? Tally::CrossEntropy : Tally::Loss);
}

double TrainingStep::differentiate(std::span<const Example> examples, std::uint64_t key,
                                   std::int64_t first_example) {
  load_batch(*program_, run_.codec.fields, examples);
  program_->run(key, first_example);
  tallies_.request();
  return reported_loss();
}

double TrainingStep::differentiate_share(const Batch& batch) {
  const auto [first, end] = share_of(batch.examples, cluster_);
  if (first < end) {
    return differentiate(std::span(batch.examples).subspan(first, end - first), batch.key,
                         static_cast<std::int64_t>(first));
  }
  std::fill_n(gradients_.data(), ir::element_count(gradients_.trained_shape()), 0.0F);
  return 0;
}

// Gradients are sums over tokens until the update divides by the whole step's, so each rank counts
// for as many real tokens as it had.
void TrainingStep::update_with_ranks(std::span<const Batch> batches, double rate,
                                     std::int64_t count, StepResult& result) {
  Totals own;
  exchange_.reduce([&] {
    for (const Batch& batch : batches) {
      watch_->during([&] { own.loss += differentiate_share(batch); },
                     [&](const Shard& shard) {
                       if (accumulate_) (*accumulate_)(shard, &batch == batches.data() ? 0 : 1, 1);
                       if (&batch == &batches.back()) exchange_.offer(shard);
                     });
    }
  });
  for (const Shard& shard : exchange_.own()) {
    exchange_.total(shard);
    own.squared_norm += optimiser_.squared_norm(shard);
  }

  double squared_norm = 0;
  for (const Totals& totals : cluster_.gather(own)) {
    result.loss += totals.loss;
    squared_norm += totals.squared_norm;
  }
  result.applied = is_applied(result.loss, squared_norm);
  if (!result.applied) return;
  exchange_.publish(weights_, [&](const Shard& shard) {
    optimiser_.update(shard, squared_norm, 1 / static_cast<double>(result.tokens), rate, count);
  });
  program_->prepare();
}

// The whole step is queued before the host waits for its loss, and the update then runs while the
// host makes the next batch.
void TrainingStep::update_on_device(std::span<const Batch> batches, double rate, std::int64_t count,
                                    StepResult& result) {
  for (const Batch& batch : batches) {
    if (&batch != &batches.back()) {
      result.loss += differentiate(batch.examples, batch.key);
    } else {
      load_batch(*program_, run_.codec.fields, batch.examples);
      program_->start(batch.key);
    }
    if (accumulate_) (*accumulate_)(&batch == batches.data() ? 0 : 1, 1);
  }
  optimiser_.measure(tallies_.view(Tally::SquaredNorm));
  tallies_.request();
  const double scale = std::isfinite(result.loss) ? 1 / static_cast<double>(result.tokens)
                                                  : std::numeric_limits<double>::quiet_NaN();
  optimiser_.update(tallies_.view(Tally::SquaredNorm), tallies_.view(Tally::Loss), scale, rate,
                    count);
  program_->prepare();
  program_->finish();
  result.loss += reported_loss();
  result.applied = is_applied(result.loss, tallies_.read(Tally::SquaredNorm));
}

StepResult TrainingStep::step(std::span<const Batch> batches, double rate, std::int64_t count) {
  StepResult result;
  for (const Batch& batch : batches) {
    for (const Example& example : batch.examples)
      result.tokens += run_.codec.target_tokens(example);
  }
  weights_.device() != nullptr ? update_on_device(batches, rate, count, result)
                               : update_with_ranks(batches, rate, count, result);
  if (follow_ && result.applied) {
    // The decay starts low, so that the average soon forgets the initial weights.
    const auto age = static_cast<double>(count);
    const double decay = std::min(options_.average, (1 + age) / (10 + age));
    (*follow_)(decay, 1 - decay);
  }
  return result;
}

// The interpreter is slow, so compiled code first finds one example that fails by itself.
std::string TrainingStep::explain(std::span<const Batch> batches, const ir::Graph& graph) {
  for (const Batch& batch : batches) {
    for (const Example& example : batch.examples) {
      if (std::isfinite(differentiate(std::span(&example, 1), batch.key)) && is_finite(gradients_))
        continue;
      Feed feed = to_feed(run_.codec.fields, example);
      feed.key = batch.key;
      weights_.download();
      feed.arrays.merge(weights_.arrays());
      const auto culprit = find_non_finite(passes::unoptimised(graph, {.gradients = true}), feed);
      if (!culprit) return "a value leaves the range of f32, though float64 computes the step";
      return fmt::format("the first value to go wrong is at {}: {}{}",
                         graph.describe(culprit->where), culprit->description,
                         source_line(run_, graph, culprit->where));
    }
  }
  return "no one example is at fault: the gradient's norm is too large for f32";
}

}  // namespace heed::runtime
