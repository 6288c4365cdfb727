// Looks over a finished elaboration for what is unused or untrained, and over the code that it
// skipped.
#include "frontend/review.h"

#include "frontend/dependence.h"
#include "frontend/expressions.h"

namespace heed::frontend {
namespace {

// Untaken branches and uncalled routines have no types to check, but their spelling can be.
void check_spelling(Context& context, const Routine& routine) {
  const Mentions found = mentions(routine);
  Scope anywhere{&context.file};
  for (const std::vector<Name>* names : {&found.written, &found.indices}) {
    for (const Name& name : *names) anywhere.names[name.text] = {};
  }
  for (const Name& name : found.read) {
    if (anywhere.find(name.text) == nullptr) {
      context.out.diagnostics.report(unknown_name(anywhere, name));
    }
  }
}

void check_names(Context& context) {
  Diagnostics& diagnostics = context.out.diagnostics;
  for (const auto& [where, name] : context.vars) {
    if (context.carried.contains(where)) continue;
    diagnostics.report(
        error(where, "no loop assigns the `var` `{}`", name).help("leave out `var`"));
  }
  for (const auto& [where, name] : context.locals) {
    if (context.used.contains(where)) continue;
    diagnostics.report(error(where, "`{}` is never used", name)
                           .help("if that is meant, start its name with `_`")
                           .as_warning());
  }
}

void check_gradients(Elaboration& out, ir::Value loss) {
  constexpr std::size_t kMostNames = 4;
  const std::vector<bool> reached = gets_gradient(out.graph, loss);
  std::map<Span, std::vector<std::string>> idle;
  for (std::size_t i = 0; i < out.parameters.size(); ++i) {
    const Parameter& parameter = out.interface.parameters[i];
    if (parameter.frozen || reached[out.parameters[i].node]) continue;
    std::vector<std::string>& names = idle[out.parameters[i].where];
    if (names.size() <= kMostNames) {
      names.push_back(names.size() < kMostNames ? fmt::format("`{}`", parameter.name) : "...");
    }
  }
  for (const auto& [where, names] : idle) {
    out.diagnostics.report(error(where, "no gradient reaches {}", join(names))
                               .help("if that is meant, declare it `frozen`")
                               .as_warning());
  }
}

}  // namespace

void review(Context& context, const Program& program, std::optional<ir::Value> loss) {
  for (const Module& module : program.modules) {
    for (const Routine& routine : module.routines) check_spelling(context, routine);
  }
  check_names(context);
  if (loss) check_gradients(context.out, *loss);
}

}  // namespace heed::frontend
