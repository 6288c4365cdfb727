// What the command line asks for.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "runtime/infer/predictor.h"
#include "runtime/inspect/dump.h"
#include "runtime/inspect/run.h"
#include "runtime/train/options.h"

namespace heed::cli {

struct Arguments {
  int (*command)(const Arguments&) = nullptr;  // Returns the exit code.
  std::chrono::steady_clock::time_point launched;

  std::string spec;
  runtime::Assignments overrides;
  std::string function;
  std::vector<std::string> folders;
  int threads = runtime::available_cores();
  std::optional<runtime::Precision> precision;
  std::string cpu;
  bool json = false;
  bool profile = false;
  std::string out;

  runtime::DumpOptions dump;
  runtime::RunOptions run;
  runtime::TrainOptions train;
  runtime::PredictOptions predict;
  std::string prefix;
  std::string prefix_file;
  std::vector<std::string> watched;
  text::Source test;
  text::BleuTokens bleu_tokens = text::BleuTokens::Standard;

  runtime::Spec read_spec() const;
  runtime::CompileOptions compile_options(
      runtime::Precision usual = runtime::Precision::Auto) const {
    return {.precision = precision.value_or(usual),
            .cpu = cpu,
            .cache = runtime::default_cache_folder()};
  }
};

// Returns nothing if it has printed help or the version. Throws UserError.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace heed::cli
