#include "cli/protect.h"

#include <fmt/core.h>

#include "toolkit/runs/run_directory.h"

namespace heed::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> inputs_of(const Arguments& a) {
  std::vector<fs::path> inputs{a.spec, a.spec + ".heed", a.run.weights, a.prefix_file,
                               "/dev/stdin"};
  for (const std::string& input : a.run.inputs)
    inputs.insert(inputs.end(), {input, input.substr(input.find('=') + 1)});
  // A test file may lie within an archive.
  for (fs::path path : a.test.paths) {
    for (; path.has_relative_path(); path = path.parent_path()) inputs.push_back(path);
  }
  for (const fs::path folder : a.folders) {
    if (std::error_code ignored; !exists(folder / toolkit::kModelFile, ignored)) continue;
    for (const fs::path& file : toolkit::run_files(folder)) inputs.push_back(folder / file);
  }
  return inputs;
}

void protect(const char* flag, const fs::path& output, const Arguments& arguments) {
  if (toolkit::is_run_file(output)) {
    throw UserError(
        fmt::format("{} would replace {}, which is part of a run", flag, output.string()));
  }
  std::error_code ignored;
  if (!is_regular_file(output, ignored)) return;
  for (const fs::path& input : inputs_of(arguments)) {
    if (equivalent(input, output, ignored))
      throw UserError(fmt::format("{} would replace an input, {}", flag, input.string()));
  }
  // A spec's imports are inputs too.
  if (io::follow_links(output).extension() == ".heed")
    throw UserError(fmt::format("{} would replace a spec, {}", flag, output.string()));
}

}  // namespace

void protect_files(const Arguments& arguments) {
  if (!arguments.out.empty()) protect("--out", arguments.out, arguments);
  if (arguments.plot.size() > 1) protect("--plot", arguments.plot, arguments);
}

}  // namespace heed::cli
