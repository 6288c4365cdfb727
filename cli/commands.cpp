// The table of commands, and each one's flags.
#include "cli/commands.h"

#include "toolkit/flags/tables.h"

namespace heed::cli {
namespace {

using namespace flags;

void spec_flags(Flags& f, Arguments& a, bool required = true) {
  f.text("spec", "FILE.heed|MODEL", a.spec, "A .heed file, or a shipped model's name").required =
      required;
  set_flag(f, a.overrides);
}

void function_flag(Flags& f, Arguments& a) {
  f.text("--fn", "NAME", a.function, "Use this function or layer, not the model");
}

void profile_flag(Flags& f, Arguments& a) {
  f.flag("--profile", a.profile, "End with each kernel's time, speed and source line, on stderr");
}

void colour_flag(Flags& f, Arguments& a) {
  f.choice<std::optional<bool>>("--colour,--color", a.colour,
                                {{"auto", {}}, {"always", true}, {"never", false}},
                                "Colour the output [on a terminal, without NO_COLOR]");
}

void program_flags(Flags& f, Arguments& a) {
  mode_flag(f, a.ir);
  colour_flag(f, a);
  machine_flags(f, a.machine);
}

void pipeline_flags(Flags& f, Arguments& a, bool needs_spec = true) {
  spec_flags(f, a, needs_spec);
  function_flag(f, a);
  disable_flag(f, a.ir);
}

void printing_flags(Flags& f, Arguments& a, bool from_spec) {
  listing_flags(f, a.ir, from_spec);
  f.flag("--timings", a.ir.timings, "End with each pass's time, on stderr");
  f.text("-o,--out", "FILE", a.out, "Write to this file, not stdout");
  program_flags(f, a);
}

void ir_flags(Flags& f, Arguments& a) {
  pipeline_flags(f, a, false);
  f.flag("--passes", a.ir.list, "List the passes");
  f.flag("--long", a.machine.long_sequences, "The program that training on long sequences runs");
  printing_flags(f, a, true);
}

void opt_flags(Flags& f, Arguments& a) {
  f.text("file", "FILE", a.spec, "A graph or a plan as `heed ir` prints it; - for stdin").require();
  f.list("--pass", "PASS,...", a.ir.passes,
         "Run these, in this order; products are f32 by default");
  printing_flags(f, a, false);
}

void explain_flags(Flags& f, Arguments& a) {
  pipeline_flags(f, a);
  f.number("--batch", a.workload.batch, 1, 1e5, "Examples in the batch");
  const auto take_length = [&load = a.workload](const std::string& text) {
    const std::size_t equals = text.find('=');
    (equals == text.npos ? load.length : load.lengths[text.substr(0, equals)]) =
        parse_number<std::int64_t>("--lengths", text.substr(equals + 1), 1, kMaxLength);
  };
  f.add(Flag::Kind::List, "--lengths,--length", "N|S=N,...", take_length,
        "All lengths, or each by name [20]");
  f.number("--beam", a.workload.beam, 1, 1e4, "The beam's width, with --mode decode");
  f.flag("--no-run", a.no_run, "Give the plan's figures, and do not check them by a run");
  program_flags(f, a);
}

void folder_flag(Flags& f, Arguments& a, const char* help = "A folder that `heed train` wrote") {
  f.add(
       Flag::Kind::One, "folder", "DIR", [&a](const std::string& text) { a.folders = {text}; },
       help)
      .require();
}

void report_flags(Flags& f, Arguments& a) {
  folder_flag(f, a, "A folder that `heed train` wrote, or is writing");
  f.text("-o,--out", "FILE", a.out, "The page to write [DIR-report.html, beside the folder]");
  f.files("--test", a.test.paths, "Take samples from this text [the validation text]");
  table_flags(f, a.test);
  f.number("--samples", a.samples, 0, 100, "The most samples to show");
  machine_flags(f, a.machine);
}

void tensor_flags(Flags& f, Arguments& a) {
  spec_flags(f, a);
  function_flag(f, a);
  f.text("--weights", "FILE", a.run.weights, "Parameters, as safetensors; axis sizes follow them");
  f.files("--input", a.run.inputs, "Inputs: safetensors, NAME.npy or NAME=FILE.npy");
  f.number("--seed", a.run.seed, 0, kMany, "Of all that is random");
}

void run_flags(Flags& f, Arguments& a) {
  tensor_flags(f, a);
  f.flag("--grad", a.run.gradients, "Add the gradients of parameters and float inputs");
  f.list("--watch", "NAME,...", a.run.watched, "Add these watched values");
  f.text("--out", "FILE", a.out, "Write the results as safetensors, and do not print them");
  f.flag("--interpret", a.run.interpret, "Use the float64 interpreter, not compiled code");
  machine_flags(f, a.machine, "f32");
}

void train_flags(Flags& f, Arguments& a) {
  spec_flags(f, a);
  f.flag("--json", a.json, "Print a JSON line for each epoch, and one at the end");
  profile_flag(f, a);
  training_flags(f, a.train);
  machine_flags(f, a.machine);
}

void folder_flags(Flags& f, Arguments& a, bool ensemble) {
  if (ensemble) {
    f.files("folders", a.folders, "A folder that `heed train` wrote; several are an ensemble",
            "DIR...")
        .require();
  } else {
    folder_flag(f, a);
  }
  batch_flag(f, a.predict);
  f.flag("--json", a.json, "Print JSON lines");
  profile_flag(f, a);
}

void answer_flags(Flags& f, Arguments& a) {
  folder_flags(f, a, true);
  n_best_flag(f, a.predict);
  f.list("--watch", "NAME,...", a.watched, "Print JSON lines with these watched values only");
  f.text("--plot", "FILE.svg|-", a.plot, "Draw the attention, in a file or in the terminal");
  colour_flag(f, a);
  encoding_flag(f, a.test);
  f.flag("--unescape", a.unescape, "Read \\n in a line as a line break, as it is printed");
}

void translate_flags(Flags& f, Arguments& a) {
  answer_flags(f, a);
  beam_flags(f, a.predict);
  f.text("--prefix", "TEXT", a.prefix, "Start every output with this");
  f.text("--prefix-file", "FILE", a.prefix_file, "Start each output with its line of this file")
      .excludes("--prefix");
  sampling_flags(f, a.predict);
  machine_flags(f, a.machine);
}

void score_flags(Flags& f, Arguments& a) {
  folder_flags(f, a, false);
  f.files("--test", a.test.paths,
          "A file for each input, or one table [tab-separated lines on stdin]");
  table_flags(f, a.test);
  machine_flags(f, a.machine);
}

void eval_flags(Flags& f, Arguments& a) {
  folder_flags(f, a, false);
  f.files("--test", a.test.paths,
          "A file for each input and each further reference, or one with columns (required)")
      .require();
  table_flags(f, a.test);
  bleu_flag(f, a.bleu_tokens);
  f.text("--out", "FILE", a.out, "Also write the outputs to this file");
  beam_flags(f, a.predict);
  machine_flags(f, a.machine);
}

void export_flags(Flags& f, Arguments& a) {
  folder_flag(f, a);
  f.text("-o,--out", "FOLDER", a.out, "Where to write the library and its header [DIR/export]");
  f.text("--name", "NAME", a.name, "Of the files, and the functions' prefix [DIR's name]");
  Flags machine;
  machine_flags(machine, a.machine);
  const Flag& precision = machine.find({"--precision"});
  f.add(precision.kind, precision.name(), precision.value, precision.take, precision.help);
  f.text("--cpu", "NAME,...", a.machine.cpu,
         "Carry code for these processors, the best first [a range that suits all]");
}

void check_flags(Flags& f, Arguments& a) {
  spec_flags(f, a);
  function_flag(f, a);
  f.flag("--json", a.json, "Print the diagnostics and parameters as JSON");
}

void format_flags(Flags& f, Arguments& a) {
  f.files("paths", a.folders, "Files, folders, or - for stdin", "PATH...").require();
  f.flag("--check", a.check_only, "Change nothing, and fail if a file would change");
}

void gradcheck_flags(Flags& f, Arguments& a) {
  tensor_flags(f, a);
  f.flag("--full-size", a.run.full_size, "Do not shrink the axes, though that may take hours");
  machine_flags(f, a.machine, "f32");
}

void predict_flags(Flags& f, Arguments& a) {
  answer_flags(f, a);
  machine_flags(f, a.machine);
}

void models_flags(Flags& f, Arguments& a) {
  f.text("model", "MODEL", a.spec, "Print this model's spec");
}

void new_flags(Flags& f, Arguments& a) {
  f.text("name", "NAME", a.name, "The spec to write, as NAME.heed").require();
  f.text("--from", "MODEL", a.start, fmt::format("The shipped model to copy [{}]", a.start));
}

void completion_flags(Flags& f, Arguments& a) {
  f.choice<std::string>("shell", a.name,
                        {{"bash", "heed.bash"}, {"zsh", "heed.zsh"}, {"fish", "heed.fish"}},
                        "The shell that will load it")
      .require();
}

}  // namespace

std::vector<Command> commands() {
  // clang-format off
  return {
      {"models", list_models, models_flags, "List the shipped models",
       {"heed models",
        "heed models transformer"}},
      {"new", new_spec, new_flags, "Start a spec of your own from a shipped model",
       {"heed new mine --from bahdanau_gru"}},
      {"check", check, check_flags, "Check a spec, and list its parameters",
       {"heed check mine.heed",
        "heed check transformer --set Depth=6"}},
      {"fmt", format, format_flags, "Lay specs out in the standard way",
       {"heed fmt mine.heed"}},
      {"explain", explain, explain_flags, "Say what the compiler did, and what a batch costs",
       {"heed explain bahdanau_gru --batch 8 --lengths S=12,T=10"}},
      {"ir", show_ir, ir_flags, "Print the compiled program",
       {"heed ir bahdanau_gru --after fuse --source",
        "heed ir mine.heed --after batch -o batched.hir"}},
      {"opt", opt, opt_flags, "Run passes on IR text",
       {"heed opt batched.hir --pass fold,split --diff"}},
      {"run", run, run_flags, "Evaluate a model or a function on tensors",
       {"heed run maths.heed --fn pool --input x=x.npy --grad"}},
      {"gradcheck", gradcheck, gradcheck_flags, "Check a model's gradients and compiled code",
       {"heed gradcheck mine.heed"}},
      {"train", train, train_flags, "Train a model on text",
       {"heed train bahdanau_gru --train train.de train.en --out runs/de-en --epochs 5",
        "heed train classifier --train reviews.csv --out runs/reviews --set Hidden=64 --epochs 3"}},
      {"translate", translate, translate_flags, "Generate a line for each line of stdin",
       {"heed translate runs/de-en --beam 5 < test.de"}},
      {"predict", translate, predict_flags, "Classify or tag each line of stdin",
       {"heed predict runs/reviews --n-best 2 < reviews.txt"}},
      {"score", score, score_flags, "Print the log-probability of each given pair",
       {"heed score runs/de-en --test test.de test.en"}},
      {"eval", eval, eval_flags, "Measure perplexity, BLEU, chrF, exact match and error rates",
       {"heed eval runs/de-en --test test.de test.en --beam 5"}},
      {"report", report, report_flags, "Write a page of a run's curves and samples",
       {"heed report runs/de-en -o report.html"}},
      {"export", export_model, export_flags, "Compile a trained model to a shared library",
       {"heed export runs/de-en --out de_en --name de_en"}},
      {"completion", print_completion, completion_flags, "Print a shell's completion script",
       {"source <(heed completion bash)"}},
  };
  // clang-format on
}

}  // namespace heed::cli
