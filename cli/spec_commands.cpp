// The commands that take a spec and no text: check, run and gradcheck.
#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "toolkit/inspect/gradcheck.h"

namespace heed::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t kMostPrinted = 32;

void print(const std::string& name, const runtime::Tensor& array) {
  const std::vector<double> values = to_doubles(array);
  const std::span shown(values.data(), std::min(values.size(), kMostPrinted));
  result(fmt::format("{}{} = {:.7g}{}", name,
                     array.shape.empty() ? "" : " " + runtime::describe(array.shape),
                     fmt::join(shown, " "), shown.size() < values.size() ? " ..." : ""));
}

int check_as_json(const Arguments& arguments) try {
  const frontend::Model model = arguments.read_spec().check();
  result(to_json(model.findings(), &model.interface()));
  return 0;
} catch (const frontend::SpecError& error) {
  result(to_json(error.findings, nullptr));
  return 2;
} catch (const UserError& error) {
  result(to_json({frontend::Finding{.message = error.what()}}, nullptr));
  return 2;
}

}  // namespace

int check(const Arguments& arguments) {
  if (arguments.json) return check_as_json(arguments);
  const frontend::Model model = with_warnings(arguments.read_spec().check());
  const frontend::Interface& interface = model.interface();
  Rows rows;
  for (const frontend::Parameter& parameter : interface.parameters) {
    rows.push_back({parameter.name, parameter.axes, runtime::describe(parameter.shape),
                    parameter.frozen ? "frozen" : ""});
  }
  result(fmt::format("{}{}: {} parameters in {} tensors", table(rows, 4), interface.name,
                     driver::parameter_count(interface.parameters), rows.size()));
  return 0;
}

int run(const Arguments& arguments) {
  if (arguments.out.ends_with(".npy")) {
    throw UserError("--out holds several named results, so it is safetensors and not .npy");
  }
  const toolkit::RunOptions& options = arguments.run;
  const toolkit::ModelWithWeights loaded =
      toolkit::check_with_weights(arguments.read_spec(), options.weights, options.seed);
  with_warnings(loaded.model);
  if (options.weights.empty() && !loaded.weights->parameters().empty()) {
    note("no --weights, so the parameters have their initial values");
  }
  driver::Engine engine(arguments.machine.with_usual(Precision::F32));
  const runtime::Tensors outputs = toolkit::run_once(loaded, options, engine);
  if (arguments.out.empty()) {
    for (const auto& [name, array] : outputs) print(name, array);
  } else {
    io::write_safetensors(arguments.out, {outputs});
  }
  return 0;
}

int gradcheck(const Arguments& arguments) {
  const driver::Spec spec = arguments.read_spec();
  with_warnings(spec.check());
  driver::Engine engine(arguments.machine.with_usual(Precision::F32));
  const toolkit::CheckReport report = toolkit::gradcheck(spec, arguments.run, engine);
  std::vector<std::string> sizes;
  for (const auto& [name, size] : report.axes) sizes.push_back(fmt::format("{}={}", name, size));
  if (!sizes.empty()) note(fmt::format("checked with {}", fmt::join(sizes, ", ")));
  const auto error = [](std::optional<double> value) {
    return value ? fmt::format("{:.1e}", *value) : "-";
  };
  Rows rows{{"worst error", "finite differences", "compiled code"}};
  for (const toolkit::CheckRow& row : report.rows) {
    rows.push_back({row.name, error(row.finite_difference_error), error(row.compiled_error),
                    row.passed ? "ok" : "FAILED"});
  }
  rows.push_back(
      {"tolerance", error(report.finite_difference_tolerance), error(report.compiled_tolerance)});
  result(table(rows, 1));
  return std::ranges::all_of(report.rows, &toolkit::CheckRow::passed) ? 0 : 1;
}

}  // namespace heed::cli
