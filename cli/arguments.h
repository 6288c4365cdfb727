// What the command line asks for.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "driver/compile.h"
#include "toolkit/decode/translator.h"
#include "toolkit/inspect/costs.h"
#include "toolkit/inspect/run.h"
#include "toolkit/inspect/show/listing.h"
#include "toolkit/train/options.h"

namespace heed::toolkit {
class Cluster;
}

namespace heed::cli {

struct IrOptions : show::ListingOptions {
  std::vector<std::string> passes;
  bool list = false;
  bool timings = false;
};

struct Arguments {
  int (*command)(const Arguments&) = nullptr;  // Returns the exit code.
  std::chrono::steady_clock::time_point launched;
  toolkit::Cluster* cluster = nullptr;

  std::string spec;
  toolkit::Assignments overrides;
  std::string function;
  std::string name;                    // Of what `new`, `export` or `completion` makes.
  std::string start = "bahdanau_gru";  // What `new` copies.
  std::vector<std::string> folders;
  CompileOptions machine = driver::usual_options();
  bool json = false;
  bool profile = false;
  std::string out;

  std::optional<bool> colour;  // By default, if stdout is a terminal.
  bool check_only = false;
  bool no_run = false;
  std::string plot;
  int samples = 6;

  IrOptions ir;
  toolkit::Workload workload;
  toolkit::RunOptions run;
  toolkit::TrainOptions train;
  toolkit::PredictOptions predict;
  std::string prefix;
  std::string prefix_file;
  std::vector<std::string> watched;
  text::Source test;
  bool unescape = false;
  std::optional<text::BleuTokens> bleu_tokens;

  bool coloured() const;
  driver::Spec read_spec() const;
};

// Returns nothing if it has printed help or the version. Throws UserError.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace heed::cli
