// Prints graphs as the pipeline makes them, or asks the back end for a listing.
#include "runtime/inspect/dump.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/text.h"

namespace heed::runtime {
namespace {

constexpr const char* kFirstStage = "lower";

}  // namespace

std::vector<std::string> stage_names() {
  std::vector<std::string> names{kFirstStage};
  for (const passes::Pass& pass : passes::pipeline()) names.emplace_back(pass.name);
  return names;
}

std::string dump(const frontend::Model& model, const DumpOptions& options, CompileOptions how) {
  how.gradients = options.mode == frontend::Mode::Train;
  how.input_gradients = how.gradients && model.interface().task == frontend::Task::Function;
  how.beams = options.mode == frontend::Mode::Predict;
  const ir::Graph graph = model.graph(options.mode);
  if (!options.all && options.after.empty()) return listing(graph, how, options.listing);

  if (options.listing != Listing::Graph) {
    throw UserError("--after and --all show graphs; loops, llvm and asm come after the last pass");
  }
  if (!options.all && std::ranges::count(stage_names(), options.after) == 0) {
    throw UserError(fmt::format("there is no pass `{}`; the passes are {}", options.after,
                                fmt::join(stage_names(), ", ")));
  }
  std::string text;
  const auto observe = [&](std::string_view stage, const ir::Graph& after) {
    if (options.all)
      text += fmt::format("{}# after {}\n{}", text.empty() ? "" : "\n", stage, ir::print(after));
    if (stage == options.after) text = ir::print(after);
  };
  observe(kFirstStage, graph);
  if (options.after != kFirstStage) passes::optimise(graph, pass_options(how), observe);
  return text;
}

}  // namespace heed::runtime
