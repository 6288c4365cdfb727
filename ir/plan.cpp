// Prints a plan.
#include "ir/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/syntax.h"
#include "ir/text.h"

namespace heed::ir {
namespace {

class PlanPrinter {
 public:
  explicit PlanPrinter(const Plan& plan)
      : plan_(plan), graph_(plan.graph), names_(value_names(graph_)) {}

  std::vector<TextLine> run() {
    out_ = text_lines(graph_, names_);
    line(0, "");
    for (const auto& [value, buffer] : plan_.buffers) {
      Type kept = graph_[value].type;
      kept.rows = buffer.rows;
      line(0,
           fmt::format("buffer %{} : {} {}{}{}", names_[value], print(graph_, kept),
                       syntax::kSpaceNames[static_cast<std::size_t>(buffer.space)],
                       buffer.points > 1 ? fmt::format(" points {}", buffer.points) : "",
                       buffer.ring.empty() ? "" : " ring " + print(graph_, buffer.ring)),
           value);
    }
    line(0, "");
    block(0, "prepare", plan_.prepare);
    line(0, "");
    block(0, "run", plan_.run);
    return std::move(out_);
  }

 private:
  void line(std::size_t depth, const std::string& text, std::optional<Value> value = {}) {
    out_.push_back({std::string(2 * depth, ' ') + text, value});
  }

  std::string list(const std::vector<Value>& values) const {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const Value value : values) names.push_back("%" + names_[value]);
    return fmt::format("{}", fmt::join(names, ", "));
  }

  void block(std::size_t depth, const std::string& head, const std::vector<Step>& steps) {
    line(depth, head + " {");
    for (const Step& step : steps) {
      if (step.body.empty()) {
        kernel(depth + 1, plan_.kernels[step.kernel]);
      } else {
        block(depth + 1,
              fmt::format("for {}{}", graph_.indices[step.index].name,
                          step.reverse ? " reverse" : ""),
              step.body);
      }
    }
    line(depth, "}");
  }

  void kernel(std::size_t depth, const Kernel& kernel) {
    const Rows rows = kernel.region.rows;
    line(depth, fmt::format("parallel {}@{} {{", rows.empty() ? "" : print(graph_, rows) + " ",
                            kernel.name));
    if (const Kernel& like = plan_.kernels[kernel.code]; &like != &kernel)
      line(depth + 1, "# has the code of @" + like.name);
    line(depth + 1, "schedule " + print(graph_, kernel.schedule));
    if (!kernel.reads.empty()) line(depth + 1, "reads " + list(kernel.reads));
    for (const LoopNest& nest : kernel.nests) {
      std::vector<std::string> items;
      items.reserve(nest.items.size());
      for (const auto& [value, part] : nest.items) {
        items.push_back("%" + names_[value] + (part < 0 ? "" : fmt::format("[{}]", part)));
      }
      line(depth + 1, fmt::format("nest {}", fmt::join(items, ", ")), nest.items[0].value);
    }
    line(depth + 1, "writes " + list(kernel.writes));
    line(depth, "}");
  }

  const Plan& plan_;
  const Graph& graph_;
  std::vector<std::string> names_;
  std::vector<TextLine> out_;
};

}  // namespace

bool reads_other_rows(const Graph& graph, const Kernel& kernel) {
  for (Value value = kernel.region.begin; value < kernel.region.end; ++value) {
    for (const Value operand : graph[value].operands) {
      if (!(kernel.region.rows | kernel.bound).covers(graph[operand].type.rows)) return true;
    }
  }
  return false;
}

std::vector<int> kernels_of(const Step& step) {
  if (step.body.empty()) return {step.kernel};
  std::vector<int> kernels;
  for (const Step& inner : step.body)
    std::ranges::copy(kernels_of(inner), std::back_inserter(kernels));
  return kernels;
}

std::vector<TextLine> text_lines(const Plan& plan) { return PlanPrinter(plan).run(); }

std::string print(const Plan& plan) { return print(text_lines(plan)); }

}  // namespace heed::ir
