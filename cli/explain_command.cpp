// `heed explain`: remarks against source lines, and then what a batch costs.
#include <fmt/format.h>

#include "backend/target.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "passes/cost_model.h"
#include "runtime/memory.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/inspect/remarks.h"
#include "toolkit/inspect/show/colour.h"
#include "toolkit/inspect/show/labels.h"

namespace heed::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t kIndent = 15;

std::string wrapped(const std::string& prose) {
  constexpr std::size_t kWidth = 100;
  std::string out;
  std::size_t column = kIndent;
  const std::string shown = show::printable(prose);
  for (const std::string_view word : text::words(shown)) {
    if (column > kIndent && column + word.size() > kWidth) {
      out.back() = '\n';
      out.append(column = kIndent, ' ');
    }
    out.append(word) += ' ';
    column += word.size() + 1;
  }
  out.back() = '\n';
  return std::string(kIndent, ' ') + out;
}

std::string remark_text(const toolkit::RemarkGroup& group, bool colour) {
  const passes::Remark& remark = group.remark;
  return "  " +
         show::paint(fmt::format("{:<{}}", remark.verdict(), kIndent - 2),
                     remark.applied ? "32" : "33", colour) +
         show::paint(wrapped(group.subject_list()).substr(kIndent), "36", colour) +
         wrapped(remark.message) + (remark.advice.empty() ? "" : wrapped("help: " + remark.advice));
}

std::string mebibytes(double bytes) { return fmt::format("{:.1f}", bytes / (1 << 20)); }

std::string summary(const toolkit::Costs& costs, const frontend::Interface& interface,
                    const ir::Graph& graph) {
  std::string out = fmt::format("{}: {} parameters in {} tensors\nFor a batch of {}",
                                interface.name, driver::parameter_count(interface.parameters),
                                interface.parameters.size(), costs.shape.size);
  for (int i = 0; i < graph.lengths.size(); ++i)
    out += fmt::format(", {} = {}", graph.lengths[i], costs.shape.longest(i));
  const bool by_token =
      interface.task == frontend::Task::Generate || interface.task == frontend::Task::Tag;
  out += fmt::format(":\n\narithmetic: {:.4g} MFLOP for {}, {:.4g} GFLOP in all\n",
                     costs.operations / costs.tokens / 1e6,
                     by_token ? "a target token" : "an example", costs.operations / 1e9);
  if (costs.seconds > 0)
    out += fmt::format("a real run: {:.1f} ms, at {:.1f} GFLOP/s\n", costs.seconds * 1e3,
                       costs.operations / costs.seconds / 1e9);
  Rows rows{{"memory", "MiB"}};
  for (const auto& [name, bytes] : costs.memory) rows.push_back({"  " + name, mebibytes(bytes)});
  rows.push_back({"planned", mebibytes(costs.planned_bytes())});
  if (costs.seconds > 0) rows.push_back({"used by a real run", mebibytes(costs.resident_bytes)});
  return out + "\n" + table(rows, 1);
}

}  // namespace

int explain(const Arguments& arguments) {
  const IrOptions& options = arguments.ir;
  if (arguments.workload.beam > 1 && options.mode != frontend::Mode::Predict)
    throw UserError("--beam goes with --mode decode");
  const frontend::Model model = with_warnings(arguments.read_spec().check());
  CompileOptions how = arguments.machine;
  const auto lengths = arguments.workload.shape(model.graph(options.mode)).lengths;
  how.long_sequences =
      options.mode == frontend::Mode::Train && std::ranges::any_of(lengths, [](const auto& each) {
        return passes::cost::recomputes_attention(each[0]);
      });
  const toolkit::Stages stages =
      toolkit::compile_stages(model, options.mode, how, options.disabled);
  const ir::Plan& plan = stages.back().program;
  toolkit::Costs costs = toolkit::planned_costs(plan, model.interface(), arguments.workload);
  const auto sources = toolkit::source_lines(model, plan.graph);
  const auto heading = [&](int file, int line, bool whole_path) {
    const io::Path path = plan.graph.files[file];
    return show::source_heading(whole_path ? path : path.filename(), line,
                                line <= sources[file].size() ? sources[file][line - 1] : "");
  };

  std::string out;
  std::string shown;
  for (const toolkit::RemarkGroup& group :
       toolkit::gather_remarks(stages, model.loops(options.mode))) {
    const std::string line = heading(group.remark.where.file, group.remark.where.line, true);
    if (std::exchange(shown, line) != line)
      out += (out.empty() ? "" : "\n") + show::paint(line, "1", arguments.coloured()) + "\n";
    out += remark_text(group, arguments.coloured());
  }

  if (how.gpu) {
    if (!arguments.no_run) note("this batch is not run; on a GPU, --profile times each kernel");
  } else if (costs.planned_bytes() > runtime::usable_bytes() / 2 ||
             !backend::find_target(arguments.machine.cpu).missing.empty()) {
    note("this batch is not run, since it does not suit this machine's memory or processor");
  } else if (!arguments.no_run) {
    driver::Engine engine(arguments.machine);
    toolkit::measure(plan, model.interface(), engine, costs);
  }
  if (!out.empty()) styled(out);
  result("\n" + summary(costs, model.interface(), plan.graph) + "\n");

  const auto share = [](double part, double whole) {
    return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "-";
  };
  constexpr const char* kRow = "{:>10}  {:>6}  {:>10}  {}";
  result(fmt::format(kRow, "arithmetic", "time", "stores MiB", "line"));
  for (const auto& [at, cost] : costs.lines) {
    constexpr double kWorthALine = 0.005;
    if (cost.operations < kWorthALine * costs.operations &&
        cost.seconds <= kWorthALine * costs.seconds &&
        cost.bytes < kWorthALine * costs.planned_bytes())
      continue;
    result(fmt::format(kRow, share(cost.operations, costs.operations),
                       share(cost.seconds, costs.seconds), mebibytes(cost.bytes),
                       at.second > 0 ? heading(at.first, at.second, false) : "no one line"));
  }
  return 0;
}

}  // namespace heed::cli
