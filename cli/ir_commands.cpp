// The commands that print programs: ir and opt.
#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/output.h"
#include "toolkit/inspect/show/colour.h"
#include "toolkit/inspect/show/labels.h"

namespace heed::cli {
namespace {

using show::Emit;
using toolkit::Stage;
using toolkit::Stages;
using Rows = std::vector<std::vector<std::string>>;

void deliver(const Stages& stages, const Arguments& arguments, const frontend::Model* model) {
  const Emit emit = arguments.ir.emit;
  const auto start = std::chrono::steady_clock::now();
  std::string text = show::listing(stages, arguments.ir, arguments.machine, model);
  const std::chrono::duration<double> emitting = std::chrono::steady_clock::now() - start;
  if (arguments.out.empty()) {
    emit == Emit::Html || emit == Emit::Dot
        ? result(text)
        : styled(show::for_terminal(text, arguments.coloured()));
  } else {
    io::write_file(arguments.out, text);
  }
  if (!arguments.ir.timings) return;
  Rows rows{{"pass", "ms", "values"}};
  double total = emitting.count();
  for (const Stage& stage : stages) {
    rows.push_back({stage.name, fmt::format("{:.2f}", stage.seconds * 1e3),
                    fmt::to_string(stage.graph().size())});
    total += stage.seconds;
  }
  rows.push_back({"emit", fmt::format("{:.2f}", emitting.count() * 1e3)});
  rows.push_back({"total", fmt::format("{:.2f}", total * 1e3)});
  flush();
  note(table(rows, 1));
}

}  // namespace

int show_ir(const Arguments& arguments) {
  const IrOptions& options = arguments.ir;
  if (options.list) {
    Rows rows;
    for (const auto& [name, summary] : toolkit::known_stages()) rows.push_back({name, summary});
    result(table(rows, 2));
    return 0;
  }
  if (arguments.spec.empty()) throw UserError("give a spec, or --passes");
  const frontend::Model model = with_warnings(arguments.read_spec().check());
  deliver(show::stages_to_list(model, options, arguments.machine), arguments, &model);
  return 0;
}

int opt(const Arguments& arguments) {
  const IrOptions& options = arguments.ir;
  const std::string text = io::read_file(arguments.spec == "-" ? "/dev/stdin" : arguments.spec);
  Stages stages;
  try {
    stages.push_back({"input", ir::parse_plan(text)});
  } catch (const UserError& error) {
    throw UserError(show::printable(arguments.spec + ": " + error.what()));
  }
  CompileOptions how = arguments.machine.with_usual(Precision::F32);
  how.gradients = std::ranges::count(options.passes, "differentiate") != 0;
  how.long_sequences = std::ranges::count(options.passes, "recompute") != 0;
  how.beams = options.mode == frontend::Mode::Predict;
  const CompileOptions settings = driver::resolved(show::for_listing(options, how));
  for (const std::string& name : options.passes) toolkit::run_stage(stages, name, settings);
  if (options.needs_plan() && !stages.back().planned())
    toolkit::run_stage(stages, toolkit::kLastStage, settings);
  deliver(stages, arguments, nullptr);
  return 0;
}

}  // namespace heed::cli
