// The flags of training, and of the text that it reads and is measured on.
#include "toolkit/data/text/unicode.h"
#include "toolkit/flags/tables.h"
#include "toolkit/train/options.h"

namespace heed::flags {
namespace {

toolkit::Ramp parse_ramp(const std::string& text) {
  const auto [name, course] = parse_assignment("--ramp", text);
  const Strings parts = text::split(course, ':');
  if (parts.size() != 3)
    throw UserError(fmt::format("--ramp takes NAME=FROM:TO:EPOCHS, not `{}`", text));
  return {name, parse_number<double>("--ramp", parts[0], -kMany, kMany),
          parse_number<double>("--ramp", parts[1], -kMany, kMany),
          parse_number<std::int64_t>("--ramp's EPOCHS", parts[2], 2, kMany)};
}

// Config files and Python write these as booleans.
void yes_or_no(Flags& f, const char* name, std::optional<bool>& target, const char* help) {
  f.choice<bool>(name, target, {{"yes", true}, {"no", false}, {"true", true}, {"false", false}},
                 help)
      .value = "yes|no";
}

void corpus_flags(Flags& f, toolkit::CorpusOptions& corpus) {
  using text::Unit;
  f.heading("Text");
  f.files("--train", corpus.train.paths, "A file for each input, or one with columns (required)");
  f.files("--valid", corpus.valid, "Validation text, in the same form");
  f.number("--hold-out", corpus.hold_out, 0, kMany, "Examples to validate on [5%, at most 2000]")
      .excludes("--valid");
  table_flags(f, corpus.train);
  const Choices<Unit> units{{"subword", Unit::Subword}, {"word", Unit::Word}, {"char", Unit::Char}};
  f.add(
      Flag::Kind::List, "--tokens", names_of(units),
      [&corpus, units](const std::string& text) {
        corpus.tokens.push_back(parse_choice("--tokens", text, units));
      },
      "One kind, or one for each side, as in char,word [subword]");
  f.number("--vocab-size", corpus.vocabulary.size, 5, 1e7,
           "Most tokens in a vocabulary [up to 8000 subwords]");
  f.number("--min-count", corpus.vocabulary.min_count, 1, kMany,
           "Rarer words and characters are unknown");
  f.assignments("--vocab", "NAME=FILE", corpus.vocabulary_files,
                "Take a vocabulary from a list, one token a line");
  f.number("--max-length", corpus.max_length, 1, kMaxLength,
           "Skip examples with more tokens on a side");
  f.number("--window", corpus.train.window, 1, kMaxLength,
           "Read running text, and cut it into windows of so many tokens");
  f.choice<bool>("--label-case", corpus.vocabulary.fold_labels, {{"fold", true}, {"keep", false}},
                 "Whether labels that differ only in case are one");
}

void optimiser_flags(Flags& f, toolkit::TrainOptions& t) {
  f.heading("Optimiser");
  f.number("--batch", t.batch.examples, 1, 1e6, "Examples in a batch");
  f.number("--batch-tokens", t.batch.tokens, 1, 1e8,
           "Size batches by the tokens of their longer side")
      .excludes("--batch");

  update_flags(f, t);
  f.number("--plateau-factor", t.schedule.plateau_factor, kTiny, 1,
           "Multiplies the rate on a plateau");
  f.number("--plateau-patience", t.schedule.plateau_patience, 1, kMany,
           "Validations without progress that make a plateau");

  f.add(
      Flag::Kind::Each, "--ramp", "NAME=FROM:TO:EPOCHS",
      [&t](const std::string& text) { t.ramps.push_back(parse_ramp(text)); },
      "Move a const linearly, once an epoch");
}

void course_flags(Flags& f, toolkit::TrainOptions& t) {
  using toolkit::Metric;
  f.heading("Stopping");
  f.number("--epochs", t.epochs, 1, 1e6, "Stop after so many epochs");
  f.number("--steps", t.steps, 1, kMany, "Stop after so many steps");
  f.number("--patience", t.patience, 0, kMany,
           "Stop after so many validations without progress [3, if there is no other limit]");
  f.choice<Metric>("--metric", t.metric, choices_of<Metric>(toolkit::kMetricNames),
                   "What measures progress, and chooses the saved model [perplexity]");
  bleu_flag(f, t.bleu_tokens);
  f.number("--valid-every", t.valid_every, 1, kMany, "Steps between validations [an epoch]");

  f.heading("Saving and loading");

  f.flag("--resume", t.resume, "Continue the run in --out, or start it if there is none");
  f.flag("--overwrite", t.overwrite, "Replace the run in --out").excludes("--resume");
  f.number("--save-every", t.save_every, 1, kMany, "Steps between checkpoints");
  f.number("--save-seconds", t.save_seconds, 0, kMany, "Seconds between checkpoints");
  f.text("--init", "DIR|FILE", t.init.path, "Start from a run's weights, or a safetensors file");
  f.list("--init-only", "PATTERN,...", t.init.only, "Load only these parameters or layers")
      .needs("--init");
  f.assignments("--rename", "OLD=NEW", t.init.renames, "Replace text in the saved tensors' names")
      .needs("--init");
}

}  // namespace

void table_flags(Flags& f, text::Source& source) {
  f.list("--columns", "A,B", source.columns,
         "A table's columns, by number from 1 or by name; JSON's keys [the first]");
  f.choice<text::Format>("--format", source.format, choices_of<text::Format>(text::kFormatNames),
                         "The form of a single file [from its name and rows]");
  f.choice<char>("--delimiter", source.delimiter,
                 {{"tab", '\t'}, {"comma", ','}, {"semicolon", ';'}},
                 "A table's delimiter [from its name and rows]");
  yes_or_no(f, "--header", source.header, "Whether the first row names the columns");
  yes_or_no(f, "--quotes", source.quotes, "Whether a spreadsheet has quoted the fields of TSV");
  f.choice<bool>("--decimal", source.decimal_comma, {{"point", false}, {"comma", true}},
                 "The decimal mark of numbers");
  encoding_flag(f, source);
}

void encoding_flag(Flags& f, text::Source& source) {
  f.text("--encoding", "NAME", source.encoding,
         "Of text without a byte-order mark, such as windows-1252 [utf-8]");
}

void bleu_flag(Flags& f, std::optional<text::BleuTokens>& target) {
  f.choice<text::BleuTokens>("--bleu-tokens,--tokenize", target,
                             choices_of<text::BleuTokens>(text::kBleuTokenNames),
                             "BLEU's tokeniser, as in sacreBLEU [from the references' script]");
}

void update_flags(Flags& f, toolkit::TrainOptions& t) {
  f.number("--accumulate", t.accumulate, 1, 1e6, "Batches in a step");
  f.number("--average", t.average, 0, kAlmostOne,
           "Validate and save a moving average with this decay");
  f.list("--freeze", "PATTERN,...", t.freeze, "Do not train these parameters or layers");
  using Kind = toolkit::OptimiserOptions::Kind;
  using Shape = toolkit::Schedule::Kind;
  f.choice<Kind>("--optimiser,--optimizer", t.optimiser.kind,
                 choices_of<Kind>(toolkit::OptimiserOptions::kNames), "The update rule [adam]");
  f.number("--lr", t.schedule.peak, 0, kMany, "The learning rate, at its peak");
  f.number("--clip", t.optimiser.clip, 0, kMany,
           "The greatest norm of the gradient; 0 for no limit");
  f.number("--beta1", t.optimiser.betas[0], 0, kAlmostOne, "Adam's decay of the mean");
  f.number("--beta2", t.optimiser.betas[1], 0, kAlmostOne, "Adam's decay of the square");
  f.number("--epsilon", t.optimiser.epsilon, kTiny, 1, "Adam's floor");
  f.number("--momentum", t.optimiser.momentum, 0, kAlmostOne, "SGD's momentum");
  f.number("--weight-decay", t.optimiser.weight_decay, 0, kMany,
           "Weight decay [0.01 for adamw, otherwise 0]");
  f.choice<Shape>("--schedule", t.schedule.kind, choices_of<Shape>(toolkit::Schedule::kNames),
                  "The rate after the warm-up [constant]");
  f.number("--warmup", t.schedule.warmup, 0, kMany, "Steps over which the rate rises to --lr");
}

void training_flags(Flags& f, toolkit::TrainOptions& t) {
  f.text("--out", "DIR", t.out, "The folder for the model and its checkpoint (required)");
  f.add(
      Flag::Kind::One, "--config", "FILE", [](const std::string&) {},
      "Read flags from a TOML file; the command line wins");
  f.number("--seed", t.seed, 0, kMany, "Of the weights, the order of the data, and dropout");
  corpus_flags(f, t.corpus);
  optimiser_flags(f, t);
  course_flags(f, t);
}

}  // namespace heed::flags
