#include "toolkit/inspect/show/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/backend.h"
#include "backend/cuda/cuda.h"
#include "toolkit/inspect/diff.h"
#include "toolkit/inspect/show/dot.h"
#include "toolkit/inspect/show/labels.h"
#include "toolkit/inspect/show/pages.h"

namespace heed::show {
namespace {

using toolkit::Stage;
using toolkit::Stages;
using Sources = std::vector<std::vector<std::string>>;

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

}  // namespace

CompileOptions for_listing(const ListingOptions& options, CompileOptions how) {
  const Emit emit = options.emit;
  if (how.gpu && (emit == Emit::Llvm || emit == Emit::Assembly || emit == Emit::Html))
    throw UserError("llvm, asm and html show a processor's code; a GPU's is --emit ptx");
  if (emit == Emit::Ptx && !how.gpu) how.gpu = 0;
  return how;
}

Stages stages_to_list(const frontend::Model& model, const ListingOptions& options,
                      const CompileOptions& how) {
  if (options.needs_plan() && !options.after.empty() && options.after != toolkit::kLastStage)
    throw UserError(
        "--after shows a graph; loops, llvm, asm, ptx and html come after the last pass");
  const auto known = toolkit::known_stages();
  std::string last = options.needs_plan() ? toolkit::kLastStage : options.after;
  for (auto stage = known.rbegin() + 1; last.empty(); ++stage) {
    if (stage->first == toolkit::kFirstStage ||
        std::ranges::count(options.disabled, stage->first) == 0)
      last = stage->first;
  }
  return toolkit::compile_stages(model, options.mode, for_listing(options, how), options.disabled,
                                 last);
}

std::string listing(const Stages& stages, const ListingOptions& options, const CompileOptions& how,
                    const frontend::Model* model) {
  const Emit emit = options.emit;
  if ((options.all || options.diff) && emit != Emit::Graph && emit != Emit::Loops)
    throw UserError("--all and --diff go with --emit graph or loops");
  const driver::CompileNotice notice(how);
  const Stage& last = stages.back();
  if (emit == Emit::Dot) return to_dot(last.graph());
  if (emit == Emit::Llvm) return backend::llvm_text(last.program, driver::find_target(how));
  if (emit == Emit::Assembly) return backend::assembly_text(last.program, driver::find_target(how));
  if (emit == Emit::Ptx) {
    ir::Plan plan = last.program;
    return backend::cuda::generate(plan, backend::cuda::typical_gpu(options.architecture))
        .modules[0];
  }
  if (emit == Emit::Html) {
    require(model != nullptr, "a page needs its model");
    return ir_page(*model, options.mode, stages, how);
  }
  const Sources sources = options.source && model != nullptr
                              ? toolkit::source_lines(*model, stages[0].graph())
                              : Sources{};
  if (!options.diff && !options.all) return annotated(last, sources);
  std::vector<std::string> parts;
  for (std::size_t i = options.after.empty() ? 0 : stages.size() - 1; i < stages.size(); ++i) {
    if (options.all)
      parts.push_back(fmt::format("# after {}\n{}", stages[i].name, annotated(stages[i], sources)));
    if (options.diff && i > 0) parts.push_back(toolkit::print_diff(stages[i - 1], stages[i]));
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string source_heading(const std::string& path, int line, std::string_view code) {
  code.remove_prefix(std::min(code.find_first_not_of(" \t"), code.size()));
  return printable(fmt::format("{}:{} | {}", path, line, code));
}

}  // namespace heed::show
