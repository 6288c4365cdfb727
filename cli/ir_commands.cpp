// The commands that print programs: ir and opt.
#include <fmt/format.h>

#include <algorithm>

#include "backend/backend.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "runtime/inspect/diff.h"
#include "runtime/show/colour.h"
#include "runtime/show/dot.h"
#include "runtime/show/labels.h"
#include "runtime/show/pages.h"

namespace heed::cli {
namespace {

using runtime::Stage;
using runtime::Stages;
using Rows = std::vector<std::vector<std::string>>;
using Sources = std::vector<std::vector<std::string>>;

bool needs_plan(Emit emit) { return emit != Emit::Graph && emit != Emit::Dot; }

// Each run of values from one line follows that line, as a comment.
std::string annotated(const Stage& stage, const Sources& sources) {
  std::string out;
  std::pair<int, int> shown;
  for (const auto& [text, value] : stage.lines()) {
    const ir::Location at = value ? stage.graph()[*value].where : ir::Location{};
    if (at.line > 0 && at.file < sources.size() && at.line <= sources[at.file].size() &&
        std::exchange(shown, {at.file, at.line}) != std::pair(at.file, at.line)) {
      out += text.substr(0, text.find_first_not_of(' ')) + "# " +
             source_heading(stage.graph().files[at.file], at.line, sources[at.file][at.line - 1]) +
             "\n";
    }
    out += text + "\n";
  }
  return out;
}

std::string listing(const Stages& stages, const Arguments& arguments, const Sources& sources) {
  const IrOptions& options = arguments.ir;
  const Stage& last = stages.back();
  if (options.emit == Emit::Dot) return show::to_dot(last.graph());
  if (options.emit == Emit::Llvm)
    return backend::llvm_text(last.program, backend::find_target(arguments.machine.cpu));
  if (options.emit == Emit::Assembly)
    return backend::assembly_text(last.program, backend::find_target(arguments.machine.cpu));
  if (!options.diff && !options.all) return annotated(last, sources);
  std::vector<std::string> parts;
  for (std::size_t i = options.after.empty() ? 0 : stages.size() - 1; i < stages.size(); ++i) {
    if (options.all)
      parts.push_back(fmt::format("# after {}\n{}", stages[i].name, annotated(stages[i], sources)));
    if (options.diff && i > 0) parts.push_back(runtime::print_diff(stages[i - 1], stages[i]));
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

template <class Make>
void deliver(const Stages& stages, const Arguments& arguments, const Make& make) {
  const Emit emit = arguments.ir.emit;
  if ((arguments.ir.all || arguments.ir.diff) && emit != Emit::Graph && emit != Emit::Loops)
    throw UserError("--all and --diff go with --emit graph or loops");
  const auto start = std::chrono::steady_clock::now();
  std::string text = make();
  const std::chrono::duration<double> emitting = std::chrono::steady_clock::now() - start;
  if (arguments.out.empty()) {
    result(emit == Emit::Html || emit == Emit::Dot
               ? text
               : show::for_terminal(text, arguments.coloured()));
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
  const auto known = runtime::known_stages();
  if (options.list) {
    Rows rows;
    for (const auto& [name, summary] : known) rows.push_back({name, summary});
    result(table(rows, 2));
    return 0;
  }
  if (arguments.spec.empty()) throw UserError("give a spec, or --passes");
  if (needs_plan(options.emit) && !options.after.empty() && options.after != runtime::kLastStage)
    throw UserError("--after shows a graph; loops, llvm, asm and html come after the last pass");
  const frontend::Model model = with_warnings(arguments.read_spec().check());
  std::string last = needs_plan(options.emit) ? runtime::kLastStage : options.after;
  for (auto stage = known.rbegin() + 1; last.empty(); ++stage) {
    if (stage->first == runtime::kFirstStage ||
        std::ranges::count(options.disabled, stage->first) == 0)
      last = stage->first;
  }
  const Stages stages = runtime::compile_stages(model, options.mode, arguments.compile_options(),
                                                options.disabled, last);
  deliver(stages, arguments, [&] {
    if (options.emit == Emit::Html)
      return show::ir_page(model, options.mode, stages, arguments.machine.cpu);
    return listing(stages, arguments,
                   options.source ? runtime::source_lines(model, stages[0].graph()) : Sources{});
  });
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
  runtime::CompileOptions how = arguments.compile_options(runtime::Precision::F32);
  how.gradients = std::ranges::count(options.passes, "differentiate") != 0;
  how.long_sequences = std::ranges::count(options.passes, "recompute") != 0;
  how.beams = options.mode == frontend::Mode::Predict;
  const passes::Options settings = runtime::pass_options(how);
  for (const std::string& name : options.passes) runtime::run_stage(stages, name, settings);
  if (needs_plan(options.emit) && !stages.back().planned())
    runtime::run_stage(stages, runtime::kLastStage, settings);
  deliver(stages, arguments, [&] { return listing(stages, arguments, {}); });
  return 0;
}

}  // namespace heed::cli
