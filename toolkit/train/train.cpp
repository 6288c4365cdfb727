// Sets a run up: claims its folder, reads the corpus, compiles, and starts or restores the weights.
#include "toolkit/train/train.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <utility>

#include "passes/cost_model.h"
#include "toolkit/decode/evaluation.h"
#include "toolkit/train/broadcast.h"
#include "toolkit/train/cluster/launch.h"
#include "toolkit/train/init.h"
#include "toolkit/train/loop.h"
#include "toolkit/train/vocabularies.h"

namespace heed::toolkit {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTextKey = "text";

void check(const TrainOptions& options) {
  if (options.corpus.train.paths.empty())
    throw UserError("--train is required: the text to train on");
  if (options.out.empty()) throw UserError("--out is required: the folder for the trained model");
  check_update(options);
}

// Returns whether there is a checkpoint to go on from.
bool claim(const io::Path& folder, const TrainOptions& options) {
  const bool checkpoint = fs::exists(folder / kCheckpointFile);
  if (options.resume && checkpoint) return true;
  if (options.overwrite || !holds_model(folder)) return false;
  throw UserError(fmt::format(
      "{} holds a trained model already{}; replace it with --overwrite, or choose another --out",
      folder.string(),
      checkpoint ? ", which --resume continues" : ", but no checkpoint to resume"));
}

// `model` is the spec as it was given, checked.
Run new_run(const driver::Spec& given, const frontend::Model& model, const TrainOptions& options,
            const Init& init, const Corpus& corpus, const Note& note) {
  driver::Spec spec = init.fit(given, note);
  // Validation and the saved model use the value at which a ramp ends.
  for (const Ramp& ramp : options.ramps)
    spec.settings.overrides.push_back(ramp.setting(ramp.epochs));
  const frontend::Model fitted =
      spec.settings.overrides == given.settings.overrides ? model : spec.check();
  Tokenisers tokenisers = make_tokenisers(corpus, options.corpus, fitted.interface(), init, note);
  Run run = make_run(std::move(spec), std::move(tokenisers), options.corpus.max_length);
  run.codec.window = options.corpus.train.window;
  if (options.corpus.train.paths.size() == 1) run.columns = options.corpus.train.columns;
  run.titles = corpus.titles();
  return run;
}

void require_same_recipe(const Run& run, const std::map<std::string, std::string>& wanted,
                         const io::Path& folder) {
  const std::optional<std::string> flag = first_difference(run.recipe, wanted);
  if (!flag) return;
  throw UserError(fmt::format(
      "cannot resume {}: it was started with {}; to go on from its weights with other settings, "
      "use --init {} and a new --out",
      folder.string(), flag == kTextKey ? "other text" : "another " + *flag, folder.string()));
}

void settle_validation(const Run& run, const TrainOptions& options, TrainingData& data,
                       const Note& note) {
  if (options.metric != Metric::Perplexity && !predicts(run)) {
    throw UserError("this model predicts nothing from a source, so --metric must be perplexity");
  }
  const bool needed = options.metric != Metric::Perplexity || options.patience.value_or(0) > 0 ||
                      options.valid_every > 0 || options.schedule.kind == Schedule::Kind::Plateau;
  if (needed && data.valid.empty()) {
    const std::string need =
        "--metric, --patience, --valid-every and --schedule plateau need --valid or --hold-out";
    if (options.corpus.hold_out) throw UserError(need);
    note.warn("warning: there are too few different sources to hold any out, and " + need);
  }
  data.bleu_tokens = options.bleu_tokens.value_or(fitting_bleu_tokens(data.valid, run.codec));
  if (options.metric == Metric::Bleu && !data.valid.empty())
    note(fmt::format("BLEU's tokeniser is {}", text::name(data.bleu_tokens)));
}

// The first step waits for the compiler, so the corpus and the weights are made ready meanwhile.
std::unique_ptr<TrainingProgram> first_program(const Run& run, const TrainOptions& options,
                                               driver::Engine& engine) {
  auto program = program_for_epoch(run, options, engine, 0);
  // Long sequences need other code, and only the encoded corpus can say if there are any.
  const auto is_short = [&](const Field& field) {
    const std::int64_t longest = run.codec.window > 0 ? run.codec.window : run.codec.max_length + 1;
    return !passes::cost::recomputes_attention((field.length ? longest : 1) * field.width());
  };
  if (std::ranges::all_of(run.codec.fields, is_short)) program->expect(0);
  return program;
}

// Ranks on one machine share its memory.
void require_room(const Run& run, const TrainOptions& options, Cluster& cluster) {
  const auto ranks = std::ranges::count(cluster.gather(host_name()), host_name());
  TrainingStep::require_room(run.interface().parameters, options, cluster, static_cast<int>(ranks));
}

void describe(const Run& run, const Note& note) {
  for (const auto& [name, tokeniser] : run.codec.tokenisers) {
    note(fmt::format("{}: {} {}s", name, tokeniser.size(), text::name(tokeniser.unit())));
  }
  note(fmt::format("{}: {} parameters", run.interface().name,
                   driver::parameter_count(run.interface().parameters)));
}

Outcome lead(const driver::Spec& spec, TrainOptions options, driver::Engine& engine,
             const Monitor& monitor, Cluster& cluster) {
  check(options);
  CompileOptions how = engine.options();
  how.gradients = true;
  // These throw for what cannot be done, before the corpus is read.
  driver::resolved(how);
  engine.device();
  const io::Path folder = options.out;
  const io::FolderLock lock(folder);
  finish_saving(folder);
  const bool resuming = claim(folder, options);
  std::optional<Run> saved = resuming ? std::optional(load_run(folder)) : std::nullopt;
  // A run goes on reading and measuring its text as it did at first.
  options.corpus.train.format_1 = saved && saved->format == 1;
  if (options.corpus.train.format_1 && !options.bleu_tokens)
    options.bleu_tokens = text::BleuTokens::Standard;
  const frontend::Model model = saved ? saved->model : spec.check();
  if (!model.warnings().empty()) monitor.note.warn(model.warnings());
  const Init init(resuming ? InitOptions{} : options.init);
  const Corpus corpus(options.corpus, text_fields(model.interface()), options.seed, monitor.poll);

  auto identity = recipe(options, spec.settings.overrides);
  identity[kTextKey] = fmt::format("\"{}\"", corpus.fingerprint());
  if (saved) require_same_recipe(*saved, identity, folder);
  Run run = saved ? *std::move(saved) : new_run(spec, model, options, init, corpus, monitor.note);
  run.recipe = identity;
  const bool replacing = !resuming && holds_model(folder);
  if (!resuming) require_replaceable(folder, run);
  send_run(cluster, run);
  require_room(run, options, cluster);
  if (run.spec.file.text != spec.file.text) {
    monitor.note.warn(
        fmt::format("{} has changed, so the run goes on with its own copy", spec.file.path));
  }

  auto program = first_program(run, options, engine);
  TrainingData data = corpus.encode(run.codec, monitor.note);
  program->expect(data.train.longest());
  run.target_lengths = data.target_lengths;
  settle_validation(run, options, data, monitor.note);
  describe(run, monitor.note);
  share_data(cluster, data, run.codec.fields);

  // A GPU's first use of a program takes room, which the weights will want.
  if (engine.options().gpu) program->get(*program->expected());
  Loop loop(run, data, options, engine, monitor, cluster);
  if (resuming) {
    loop.restore();
  } else {
    loop.initialise(init);
  }
  loop.share_start();
  loop.use(std::move(program));
  if (monitor.poll) monitor.poll();
  // The folder stays as it is unless every rank is ready.
  cluster.barrier();
  if (!resuming && !replacing) save_run(folder, run, nullptr);
  return loop.run(replacing);
}

// Comes to the same collectives as `lead`.
Outcome follow(const TrainOptions& options, driver::Engine& engine, Monitor monitor,
               Cluster& cluster) {
  monitor.note = {};
  monitor.stepped = monitor.reported = [](const Status&) {};
  Run run = receive_run(cluster, TemporaryFolder().path());
  require_room(run, options, cluster);

  auto program = first_program(run, options, engine);
  TrainingData data;
  share_data(cluster, data, run.codec.fields);
  program->expect(data.train.longest());
  run.target_lengths = data.target_lengths;

  Loop loop(run, data, options, engine, monitor, cluster);
  loop.share_start();
  loop.use(std::move(program));
  cluster.barrier();
  return loop.run();
}

}  // namespace

Outcome train(const driver::Spec& spec, const TrainOptions& options, driver::Engine& engine,
              const Monitor& monitor, Cluster& cluster) {
  if (engine.options().gpu && cluster.size() > 1)
    throw UserError("--device cuda trains on one GPU, and not under mpirun");
  require_agreement(cluster, spec, options, engine);
  return cluster.leads() ? lead(spec, options, engine, monitor, cluster)
                         : follow(options, engine, monitor, cluster);
}

Outcome train(const driver::Spec& spec, const TrainOptions& options, driver::Engine& engine,
              const Monitor& monitor) {
  require_alone();
  Cluster alone;
  return train(spec, options, engine, monitor, alone);
}

}  // namespace heed::toolkit
