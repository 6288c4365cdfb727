// Declares every command's flags. It is the one file that builds CLI11, which is slow.
#include "cli/arguments.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/config.h"
#include "cli/flags.h"
#include "runtime/text/unicode.h"

namespace heed::cli {
namespace {

constexpr double kMaxLength = 65536;

runtime::Ramp parse_ramp(const std::string& text) {
  const auto [name, course] = parse_assignment("--ramp", text);
  const Strings parts = text::split(course, ':');
  if (parts.size() != 3)
    throw UserError(fmt::format("--ramp takes NAME=FROM:TO:EPOCHS, not `{}`", text));
  return {name, parse_number<double>("--ramp", parts[0], -kMany, kMany),
          parse_number<double>("--ramp", parts[1], -kMany, kMany),
          parse_number<std::int64_t>("--ramp's EPOCHS", parts[2], 2, kMany)};
}

void spec_flags(const Flags& f, Arguments& a) {
  f.text("spec", "FILE", a.spec, "The .heed file")->required();
  f.assignments("--set", "NAME=VALUE", a.overrides, "Override an axis or a const");
}

void function_flag(const Flags& f, Arguments& a) {
  f.text("--fn", "NAME", a.function, "Use this function or layer, not the model");
}

void profile_flag(const Flags& f, Arguments& a) {
  f.flag("--profile", a.profile, "End with each kernel's time, speed and source line, on stderr");
}

void machine_flags(const Flags& f, Arguments& a, const char* precision = "auto") {
  using runtime::Precision;
  f.heading("Machine");
  f.number("--threads", a.threads, 1, 1024, "Threads to compute with");
  f.choice<Precision>(
      "--precision", a.precision,
      {{"auto", Precision::Auto},
       {"f32", Precision::F32},
       {"bf16", Precision::BF16},
       {"int8", Precision::Int8}},
      fmt::format("Of matrix products; auto is bf16 where that is native [{}]", precision));
  f.text("--cpu", "NAME", a.cpu, "Generate code for this processor, such as x86-64-v3");
}

void table_flags(const Flags& f, text::Source& source) {
  f.list("--columns", "A,B", source.columns,
         "A table's columns, by number from 1 or by name [the first]");
  f.choice<char>("--delimiter", source.delimiter,
                 {{"tab", '\t'}, {"comma", ','}, {"semicolon", ';'}},
                 "A table's delimiter [from its name and rows]");
}

void bleu_flag(const Flags& f, text::BleuTokens& target) {
  using enum text::BleuTokens;
  f.choice<text::BleuTokens>("--bleu-tokens,--tokenize", target,
                             {{"13a", Standard}, {"none", None}, {"char", Char}, {"zh", Chinese}},
                             "BLEU's tokeniser, as in sacreBLEU [13a]");
}

void colour_flag(const Flags& f, Arguments& a) {
  f.choice<std::optional<bool>>("--colour,--color", a.colour,
                                {{"auto", {}}, {"always", true}, {"never", false}},
                                "Colour the output [on a terminal, without NO_COLOR]");
}

void program_flags(const Flags& f, Arguments& a) {
  using enum frontend::Mode;
  f.choice<frontend::Mode>("--mode", a.ir.mode,
                           {{"train", Train}, {"score", Score}, {"decode", Predict}},
                           "The program of training, validation or search [train]");
  colour_flag(f, a);
  machine_flags(f, a);
}

void pipeline_flags(const Flags& f, Arguments& a) {
  spec_flags(f, a);
  function_flag(f, a);
  f.list("--disable", "PASS,...", a.ir.disabled, "Leave these passes out");
}

void listing_flags(const Flags& f, Arguments& a, bool html) {
  Choices<Emit> forms{{"graph", Emit::Graph},
                      {"loops", Emit::Loops},
                      {"llvm", Emit::Llvm},
                      {"asm", Emit::Assembly},
                      {"dot", Emit::Dot}};
  if (html) forms.emplace_back("html", Emit::Html);
  f.choice<Emit>("--emit", a.ir.emit, forms, "The form to print [graph]");
  f.flag("--all", a.ir.all, "The program after each pass")
      ->excludes(f.flag("--diff", a.ir.diff, "What each pass changed"));
  f.flag("--timings", a.ir.timings, "End with each pass's time, on stderr");
  f.text("-o,--out", "FILE", a.out, "Write to this file, not stdout");
  program_flags(f, a);
}

void ir_flags(const Flags& f, Arguments& a) {
  pipeline_flags(f, a);
  f.command().get_option("spec")->required(false);
  f.flag("--passes", a.ir.list, "List the passes");
  CLI::Option* after = f.text("--after", "PASS", a.ir.after, "Stop after this pass");
  f.flag("--source", a.ir.source, "Put source lines above the values that they became");
  f.flag("--long", a.long_sequences, "The program that training on long sequences runs");
  listing_flags(f, a, true);
  after->excludes("--all");
}

void opt_flags(const Flags& f, Arguments& a) {
  f.text("file", "FILE", a.spec, "A graph or a plan as `heed ir` prints it; - for stdin")
      ->required();
  f.list("--pass", "A,B", a.ir.passes, "Run these, in this order; products are f32 by default");
  listing_flags(f, a, false);
}

void explain_flags(const Flags& f, Arguments& a) {
  pipeline_flags(f, a);
  f.number("--batch", a.workload.batch, 1, 1e5, "Examples in the batch");
  const auto take_length = [&load = a.workload](const std::string& text) {
    const std::size_t equals = text.find('=');
    (equals == text.npos ? load.length : load.lengths[text.substr(0, equals)]) =
        parse_number<std::int64_t>("--lengths", text.substr(equals + 1), 1, kMaxLength);
  };
  f.each("--lengths,--length", "N|S=N,...", take_length, "All lengths, or each by name [20]")
      ->delimiter(',');
  f.number("--beam", a.workload.beam, 1, 1e4, "The beam's width, with --mode decode");
  f.flag("--no-run", a.no_run, "Give the plan's figures, and do not check them by a run");
  program_flags(f, a);
}

void report_flags(const Flags& f, Arguments& a) {
  f.files("folder", a.folders, "A folder that `heed train` wrote, or is writing", "DIR")
      ->required()
      ->expected(1);
  f.text("-o,--out", "FILE", a.out, "The page to write [DIR/report.html]");
  f.files("--test", a.test.paths, "Take samples from this text [the validation text]");
  table_flags(f, a.test);
  f.number("--samples", a.samples, 0, 100, "The most samples to show");
  machine_flags(f, a);
}

void tensor_flags(const Flags& f, Arguments& a) {
  spec_flags(f, a);
  function_flag(f, a);
  f.text("--weights", "FILE", a.run.weights, "Parameters, as safetensors; axis sizes follow them");
  f.files("--input", a.run.inputs, "Inputs: safetensors, NAME.npy or NAME=FILE.npy");
  f.number("--seed", a.run.seed, 0, kMany, "Of all that is random");
}

void run_flags(const Flags& f, Arguments& a) {
  tensor_flags(f, a);
  f.flag("--grad", a.run.gradients, "Add the gradients of parameters and float inputs");
  f.list("--watch", "NAME,...", a.run.watched, "Add these watched values");
  f.text("--out", "FILE", a.out, "Write the results as safetensors, and do not print them");
  f.flag("--interpret", a.run.interpret, "Use the float64 interpreter, not compiled code");
  machine_flags(f, a, "f32");
}

void corpus_flags(const Flags& f, runtime::CorpusOptions& corpus) {
  using text::Unit;
  f.heading("Text");
  f.files("--train", corpus.train.paths,
          "A file for each input, or one TSV or CSV file (required)");
  CLI::Option* valid = f.files("--valid", corpus.valid.paths, "Validation text, in the same form");
  f.number("--hold-out", corpus.hold_out, 0, kMany, "Examples to validate on [5%, at most 2000]")
      ->excludes(valid);
  table_flags(f, corpus.train);
  const Choices<Unit> units{{"subword", Unit::Subword}, {"word", Unit::Word}, {"char", Unit::Char}};
  f.each(
       "--tokens", names_of(units),
       [&corpus, units](const std::string& text) {
         corpus.tokens.push_back(parse_choice("--tokens", text, units));
       },
       "One kind, or one for each side, as in char,word [subword]")
      ->delimiter(',');
  f.number("--vocab-size", corpus.vocabulary_size, 5, 1e7,
           "Most tokens in a vocabulary [up to 8000 subwords]");
  f.number("--min-count", corpus.min_count, 1, kMany, "Rarer words and characters are unknown");
  f.assignments("--vocab", "NAME=FILE", corpus.vocabulary_files,
                "Take a vocabulary from a list, one token a line");
  f.number("--max-length", corpus.max_length, 1, kMaxLength,
           "Skip examples with more tokens on a side");
}

void optimiser_flags(const Flags& f, runtime::TrainOptions& t) {
  using Kind = runtime::OptimiserOptions::Kind;
  using Shape = runtime::Schedule::Kind;
  f.heading("Optimiser");
  CLI::Option* batch = f.number("--batch", t.batch.examples, 1, 1e6, "Examples in a batch");
  f.number("--batch-tokens", t.batch.tokens, 1, 1e8,
           "Size batches by the tokens of their longer side")
      ->excludes(batch);
  f.number("--accumulate", t.accumulate, 1, 1e6, "Batches in a step");
  f.choice<Kind>("--optimiser,--optimizer", t.optimiser.kind,
                 {{"adam", Kind::Adam}, {"adamw", Kind::AdamW}, {"sgd", Kind::Sgd}},
                 "The update rule [adam]");
  f.number("--lr", t.schedule.peak, 0, kMany, "The learning rate, at its peak");
  f.number("--clip", t.optimiser.clip, 0, kMany,
           "The greatest norm of the gradient; 0 for no limit");
  f.number("--beta1", t.optimiser.betas[0], 0, kAlmostOne, "Adam's decay of the mean");
  f.number("--beta2", t.optimiser.betas[1], 0, kAlmostOne, "Adam's decay of the square");
  f.number("--epsilon", t.optimiser.epsilon, kTiny, 1, "Adam's floor");
  f.number("--momentum", t.optimiser.momentum, 0, kAlmostOne, "SGD's momentum");
  f.number("--weight-decay", t.optimiser.weight_decay, 0, kMany,
           "Weight decay [0.01 for adamw, otherwise 0]");
  f.choice<Shape>("--schedule", t.schedule.kind,
                  {{"constant", Shape::Constant},
                   {"inverse-sqrt", Shape::InverseSqrt},
                   {"linear", Shape::Linear},
                   {"plateau", Shape::Plateau}},
                  "The rate after the warm-up [constant]");
  f.number("--warmup", t.schedule.warmup, 0, kMany, "Steps over which the rate rises to --lr");
  f.number("--plateau-factor", t.schedule.plateau_factor, kTiny, 1,
           "Multiplies the rate on a plateau");
  f.number("--plateau-patience", t.schedule.plateau_patience, 1, kMany,
           "Validations without progress that make a plateau");
  f.number("--average", t.average, 0, kAlmostOne,
           "Validate and save a moving average with this decay");
  f.each(
      "--ramp", "NAME=FROM:TO:EPOCHS",
      [&t](const std::string& text) { t.ramps.push_back(parse_ramp(text)); },
      "Move a const linearly, once an epoch");
}

void course_flags(const Flags& f, runtime::TrainOptions& t) {
  using runtime::Metric;
  f.heading("Stopping");
  f.number("--epochs", t.epochs, 1, 1e6, "Stop after so many epochs");
  f.number("--steps", t.steps, 1, kMany, "Stop after so many steps");
  f.number("--patience", t.patience, 0, kMany,
           "Stop after so many validations without progress [3, if there is no other limit]");
  f.choice<Metric>("--metric", t.metric,
                   {{"perplexity", Metric::Perplexity},
                    {"bleu", Metric::Bleu},
                    {"chrf", Metric::Chrf},
                    {"exact", Metric::Exact}},
                   "What measures progress, and chooses the saved model [perplexity]");
  bleu_flag(f, t.bleu_tokens);
  f.number("--valid-every", t.valid_every, 1, kMany, "Steps between validations [an epoch]");

  f.heading("Saving and loading");
  CLI::Option* resume =
      f.flag("--resume", t.resume, "Continue the run in --out, or start it if there is none");
  f.flag("--overwrite", t.overwrite, "Replace the run in --out")->excludes(resume);
  f.number("--save-every", t.save_every, 1, kMany, "Steps between checkpoints");
  f.number("--save-seconds", t.save_seconds, 0, kMany, "Seconds between checkpoints");
  CLI::Option* init = f.text("--init", "DIR|FILE", t.init.path,
                             "Start from a run's weights, or a safetensors file");
  f.list("--init-only", "PATTERN,...", t.init.only, "Load only these parameters or layers")
      ->needs(init);
  f.assignments("--rename", "OLD=NEW", t.init.renames, "Replace text in the saved tensors' names")
      ->needs(init);
  f.list("--freeze", "PATTERN,...", t.freeze, "Do not train these parameters or layers");
}

void train_flags(const Flags& f, Arguments& a, std::string& config) {
  spec_flags(f, a);
  f.text("--out", "DIR", a.train.out, "The folder for the model and its checkpoint (required)");
  f.text("--config", "FILE", config, "Read flags from a TOML file; the command line wins");
  f.number("--seed", a.train.seed, 0, kMany, "Of the weights, the order of the data, and dropout");
  f.flag("--json", a.json, "Print a JSON line for each epoch, and one at the end");
  profile_flag(f, a);
  corpus_flags(f, a.train.corpus);
  optimiser_flags(f, a.train);
  course_flags(f, a.train);
  machine_flags(f, a);
}

void folder_flags(const Flags& f, Arguments& a, bool ensemble) {
  if (ensemble) {
    f.files("folders", a.folders, "A folder that `heed train` wrote; several are an ensemble",
            "DIR...")
        ->required();
  } else {
    f.one(
         "folder", "DIR", [&a](const std::string& text) { a.folders = {text}; },
         "A folder that `heed train` wrote")
        ->required();
  }
  f.number("--batch", a.predict.batch, 1, 1e5, "Lines to compute together");
  f.flag("--json", a.json, "Print JSON lines");
  profile_flag(f, a);
}

void beam_flags(const Flags& f, runtime::PredictOptions& p) {
  f.heading("Search");
  f.number("--beam", p.search.beam, 1, 1e4, "The beam's width; 1 is greedy");
  f.number("--length-penalty", p.search.length_penalty, 0, 10,
           "Scores are log-probability over length to this power");
  f.number("--min-length", p.search.min_length, 0, kMaxLength, "Fewest tokens in an output");
  f.number("--max-length", p.max_length, 1, kMaxLength,
           "Most tokens in an output [from the training text]");
  f.number("--no-repeat", p.search.no_repeat, 0, kMaxLength,
           "Let no n-gram of this size occur twice");
  f.flag("--replace-unknown", p.replace_unknown, "For <unk>, copy the most attended source token");
}

void predict_flags(const Flags& f, Arguments& a) {
  folder_flags(f, a, true);
  f.number("--n-best", a.predict.search.n_best, 1, 1e4, "Answers for each line, with their scores");
  f.list("--watch", "NAME,...", a.watched, "Print JSON lines with these watched values only");
  f.text("--plot", "FILE.svg|-", a.plot, "Draw the attention, in a file or in the terminal");
  colour_flag(f, a);
}

void translate_flags(const Flags& f, Arguments& a) {
  search::Options& s = a.predict.search;
  predict_flags(f, a);
  beam_flags(f, a.predict);
  CLI::Option* prefix = f.text("--prefix", "TEXT", a.prefix, "Start every output with this");
  f.text("--prefix-file", "FILE", a.prefix_file, "Start each output with its line of this file")
      ->excludes(prefix);
  f.heading("Sampling");
  CLI::Option* beam = f.command().get_option("--beam");
  for (CLI::Option* option :
       {f.flag("--sample", s.sample, "Draw outputs at random; the next three imply it"),
        f.number("--temperature", s.temperature, kTiny, kMany, "Divides the logits"),
        f.number("--top-k", s.top_k, 1, 1e9, "Draw from so many of the likeliest tokens"),
        f.number("--top-p", s.top_p, kTiny, 1, "Draw from the likeliest that add up to this")}) {
    option->excludes(beam)->each([&s](const std::string&) { s.sample = true; });
  }
  f.number("--seed", s.seed, 0, kMany, "Of the samples");
  machine_flags(f, a);
}

void score_flags(const Flags& f, Arguments& a) {
  folder_flags(f, a, false);
  f.files("--test", a.test.paths,
          "A file for each input, or one table [tab-separated lines on stdin]");
  table_flags(f, a.test);
  machine_flags(f, a);
}

void eval_flags(const Flags& f, Arguments& a) {
  folder_flags(f, a, false);
  f.files("--test", a.test.paths, "A file for each input, or one TSV or CSV file (required)")
      ->required();
  table_flags(f, a.test);
  bleu_flag(f, a.bleu_tokens);
  f.text("--out", "FILE", a.out, "Also write the outputs to this file");
  beam_flags(f, a.predict);
  machine_flags(f, a);
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "heed " HEED_VERSION);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(34);
    Arguments& a = arguments_;
    const Flags checking = add("check", check, "Check a spec, and list its parameters");
    spec_flags(checking, a);
    function_flag(checking, a);
    checking.flag("--json", a.json, "Print the diagnostics and parameters as JSON");
    const Flags formatting = add("fmt", format, "Lay specs out in the standard way");
    formatting.files("paths", a.folders, "Files, folders, or - for stdin", "PATH...")->required();
    formatting.flag("--check", a.check_only, "Change nothing, and fail if a file would change");
    explain_flags(add("explain", explain, "Say what the compiler did, and what a batch costs"), a);
    ir_flags(add("ir", show_ir, "Print the compiled program"), a);
    opt_flags(add("opt", opt, "Run passes on IR text"), a);
    run_flags(add("run", run, "Evaluate a model or a function on tensors"), a);
    const Flags differences =
        add("gradcheck", gradcheck, "Check a model's gradients and compiled code");
    tensor_flags(differences, a);
    machine_flags(differences, a, "f32");
    train_flags(add("train", train, "Train a model on text"), a, config_);
    translate_flags(add("translate", translate, "Generate a line for each line of stdin"), a);
    const Flags predicting = add("predict", translate, "Classify or tag each line of stdin");
    predict_flags(predicting, a);
    machine_flags(predicting, a);
    score_flags(add("score", score, "Print the log-probability of each given pair"), a);
    eval_flags(add("eval", eval, "Measure perplexity, BLEU, chrF and exact match"), a);
    report_flags(add("report", report, "Write a page of a run's curves and samples"), a);
  }

  // Returns false if it has printed help or the version.
  bool parse(Strings words) {
    std::ranges::reverse(words);
    try {
      app_.parse(words);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return false;
    } catch (const CLI::ParseError& error) {
      const auto chosen = app_.get_subcommands();
      throw UserError(fmt::format("{}\nsee `heed {}--help`", error.what(),
                                  chosen.empty() ? "" : chosen[0]->get_name() + " "));
    }
    if (arguments_.command == nullptr) throw UserError("give a command\n" + app_.help());
    return true;
  }

  // The config file's flags, but for those that the command line overrides.
  Strings configured() const {
    Strings words;
    const CLI::App* command = app_.get_subcommand("train");
    for (const Setting& setting : config_.empty() ? std::vector<Setting>{} : read_config(config_)) {
      const std::string flag = "--" + text::replace_all(setting.key, "_", "-");
      const CLI::Option* option = command->get_option_no_throw(flag);
      if (option == nullptr || flag == "--config" || flag == "--help") {
        throw UserError(fmt::format("{}: unknown key `{}`; the keys are the flags of `heed train`",
                                    setting.where, setting.key));
      }
      const auto given = [](const CLI::Option* other) { return other->count() > 0; };
      if ((given(option) && flag != "--set") || std::ranges::any_of(option->get_excludes(), given))
        continue;
      for (const std::string& value : setting.values) {
        const bool off = option->get_expected_max() == 0 && value == "false";
        if (!off) words.push_back(fmt::format("{}={}", flag, value));
      }
    }
    return words;
  }

  Arguments& arguments() { return arguments_; }

 private:
  Flags add(const char* name, int (*command)(const Arguments&), const char* help) {
    return Flags(app_.add_subcommand(name, help)->callback([this, command] {
      arguments_.command = command;
    }));
  }

  CLI::App app_{"Heed compiles attention models, trains them and runs them.", "heed"};
  Arguments arguments_;
  std::string config_;
};

void protect_inputs(const Arguments& a) {
  for (const Strings& paths : {Strings{a.spec, a.run.weights}, a.run.inputs, a.test.paths}) {
    for (const std::string& path : paths) {
      if (std::error_code ignored; std::filesystem::equivalent(path, a.out, ignored) &&
                                   std::filesystem::is_regular_file(path)) {
        throw UserError(fmt::format("--out would replace an input, {}", path));
      }
    }
  }
}

}  // namespace

bool Arguments::coloured() const {
  const char* refusal = std::getenv("NO_COLOR");
  return colour.value_or(isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || *refusal == '\0'));
}

runtime::Spec Arguments::read_spec() const {
  return {frontend::read_source(spec), {.overrides = overrides, .function = function}};
}

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  Strings words(argv + 1, argv + argc);
  Parser first;
  if (!first.parse(words)) return std::nullopt;
  const Strings configured = first.configured();
  protect_inputs(first.arguments());
  if (configured.empty()) return first.arguments();

  // After the spec, which a list of files would swallow; and before the command line's own --set.
  const auto spec = std::find(words.begin() + 1, words.end(), first.arguments().spec);
  std::rotate(words.begin() + 1, spec, spec + 1);
  words.insert(words.begin() + 2, configured.begin(), configured.end());
  Parser second;
  second.parse(words);
  return second.arguments();
}

}  // namespace heed::cli
