// Runs the passes one at a time, and keeps what each makes.
#include "toolkit/inspect/stages.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "ir/reach.h"
#include "passes/pipeline.h"
#include "passes/plan.h"
#include "toolkit/data/text/unicode.h"

namespace heed::toolkit {
namespace {

using namespace ir;

template <class Make>
Stage timed(const std::string& name, const Make& make) {
  const auto start = std::chrono::steady_clock::now();
  Stage stage{name, make()};
  stage.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return stage;
}

void require_known(const std::string& name) {
  std::vector<std::string> names;
  for (const auto& stage : known_stages()) names.push_back(stage.first);
  if (std::ranges::count(names, name) != 0) return;
  throw UserError(
      fmt::format("there is no pass `{}`; the passes are {}", name, fmt::join(names, ", ")));
}

bool is_distributed(const Graph& graph) {
  std::set<Value> outputs;
  for (const Output& output : graph.outputs) {
    if (graph[output.value].is_given() || !outputs.insert(output.value).second) return false;
  }
  for (Value value = 0; graph.regions.empty() && value < graph.size(); ++value) {
    if (graph.stepped || (graph[value].is<op::Carry>() && graph[value].operands[1] >= value))
      return false;
  }
  return std::ranges::all_of(graph.regions, &Region::is_scan);
}

bool is_fused(const Graph& graph) {
  Value computed = 0;
  for (const Region& region : graph.regions)
    computed += region.is_scan() ? 0 : region.end - region.begin;
  return computed + std::ranges::count_if(graph.nodes, &Node::is_given) == graph.size();
}

void require_ready(const Graph& graph, const std::string& name, const CompileOptions& options) {
  const auto needs = [&](bool ready, const char* what) {
    if (!ready) throw UserError(fmt::format("`{}` cannot run without {}", name, what));
  };
  if (name == "differentiate" && options.gradients)
    needs(graph.find_output(Port::loss()) != nullptr, "an output named \"loss\"");
  if (name == "differentiate" && options.gradients) {
    const auto is_gradient = [](const Output& output) { return output.port.is_gradient; };
    needs(std::ranges::none_of(graph.outputs, is_gradient) &&
              std::ranges::none_of(graph.nodes,
                                   &Node::is<op::Pack, op::SoftmaxGrad, op::PastGrad, op::Collect>),
          "a graph from before `differentiate` and `products`");
  }
  if (name == "fuse") needs(is_distributed(graph), "`distribute`, which finds the loops");
  if (name != kLastStage) return;
  needs(graph.batched, "`batch`, since kernels run over batches");
  needs(is_fused(graph), "`fuse`, which makes the kernels");
}

}  // namespace

std::vector<std::pair<std::string, std::string>> known_stages() {
  std::vector<std::pair<std::string, std::string>> all{
      {kFirstStage, "Turns the spec into the graph of one example"}};
  for (const passes::Pass& pass : passes::pipeline()) all.emplace_back(pass.name, pass.summary);
  all.emplace_back(kLastStage, "Lowers the kernels to loops and buffers");
  return all;
}

void run_stage(Stages& stages, const std::string& name, CompileOptions options) {
  require_known(name);
  if (name == kFirstStage) throw UserError("`lower` takes a spec, not IR; use `heed ir`");
  const Graph& graph = stages.back().graph();
  require_ready(graph, name, options);
  passes::Remarks remarks;
  options.remarks = &remarks;
  stages.push_back(timed(name, [&] {
    if (name == kLastStage) return passes::make_plan(graph, options);
    return Plan{passes::run_pass(*std::ranges::find(passes::pipeline(), name, &passes::Pass::name),
                                 graph, options)};
  }));
  stages.back().remarks = std::move(remarks);
}

Stages compile_stages(const frontend::Model& model, frontend::Mode mode, const CompileOptions& how,
                      const std::vector<std::string>& disabled, const std::string& last) {
  require_known(last);
  for (const std::string& name : disabled) {
    require_known(name);
    if (name == kFirstStage || name == last)
      throw UserError(fmt::format("`{}` cannot be disabled: the output needs it", name));
  }
  CompileOptions options = driver::resolved(how);
  options.gradients = mode == frontend::Mode::Train;
  options.input_gradients = options.gradients && model.interface().task == frontend::Task::Function;
  options.beams = mode == frontend::Mode::Predict;
  if (options.gradients && how.precision == Precision::Int8)
    throw UserError("int8 has no gradients; add --mode decode");
  const driver::CompileNotice notice(how);
  Stages stages{timed(kFirstStage, [&] { return Plan{model.graph(mode)}; })};
  for (const auto& [name, summary] : known_stages()) {
    if (name != kFirstStage && std::ranges::count(disabled, name) == 0)
      run_stage(stages, name, options);
    if (name == last) break;
  }
  return stages;
}

std::vector<bool> forward_values(const Stages& stages, const Stage& stage) {
  const Graph& graph = stage.graph();
  std::vector<Value> pending;
  for (const Output& output : graph.outputs) {
    if (stages[0].graph().find_output(output.port) != nullptr) pending.push_back(output.value);
  }
  return ancestors(graph, pending);
}

std::vector<std::vector<std::string>> source_lines(const frontend::Model& model,
                                                   const Graph& graph) {
  // The library's files come first.
  std::vector<std::vector<std::string>> files(graph.files.size() - model.sources().size());
  for (const frontend::SourceFile& file : model.sources())
    files.push_back(text::split(text::replace_all(file.text, "\r", ""), '\n'));
  return files;
}

}  // namespace heed::toolkit
