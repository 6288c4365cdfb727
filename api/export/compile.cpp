// Compiles each of a model's programs for each processor, all at the same time.
#include "api/export/compile.h"

#include <fmt/core.h>

#include <future>
#include <utility>

#include "api/export/processor.h"
#include "backend/library.h"
#include "driver/decoding.h"
#include "ir/text.h"
#include "passes/pipeline.h"
#include "passes/plan.h"
#include "toolkit/decode/jit_model.h"

namespace heed::exported {
namespace {

// Does without the extensions that the library could not check for.
backend::Target checkable_target(const std::string& cpu, Precision precision) {
  const std::map<std::string, bool> checked = processor_instructions();
  backend::Target target = backend::find_target(cpu);
  // The system may refuse AMX, which f32 has no use for.
  if (precision == Precision::F32) target = backend::without_amx(target);
  for (const std::string& name : std::exchange(target.instructions, {})) {
    if (checked.contains(name)) {
      target.instructions.push_back(name);
    } else {
      target.features += (target.features.empty() ? "-" : ",-") + name;
    }
  }
  return target;
}

std::pair<Program, backend::Object> compile_program(const ir::Graph& graph, CompileOptions options,
                                                    const std::string& prefix) {
  const backend::Target target = checkable_target(options.cpu, *options.precision);
  options.target = static_cast<const ir::TargetInfo&>(target);
  const ir::Plan plan = passes::make_plan(passes::optimise(graph, options), options);
  Program program{ir::print(graph), ir::print(plan)};
  for (const std::string& file : plan.graph.files)
    program.files.push_back(io::Path(file).filename());
  for (const ir::Node& node : plan.graph.nodes) program.locations.push_back(node.where);
  // The code is for the very plan that the library will parse.
  const ir::Plan parsed = ir::parse_plan(program.plan);
  require(parsed.graph.size() == plan.graph.size(), "a plan's text has all its values");
  backend::Object object = backend::compile_ahead(parsed, target, prefix);
  program.work_bytes = object.work_bytes;
  return {std::move(program), std::move(object)};
}

// It points into the weights, which are dense and F32.
Image describe(const toolkit::Run& run, const runtime::Tensors& weights) {
  Image image{run.interface().task, run.codec.fields, run.codec.max_length, run.target_lengths};
  for (const auto& [name, tokeniser] : run.codec.tokenisers)
    image.vocabularies.push_back({name, tokeniser.unit(), tokeniser.spaces(), tokeniser.save()});
  for (const auto& [name, tensor] : weights)
    image.parameters.push_back(
        {name,
         tensor.shape,
         {reinterpret_cast<const char*>(tensor.data), static_cast<std::size_t>(tensor.bytes())}});
  return image;
}

}  // namespace

std::vector<std::string> usual_cpus([[maybe_unused]] Precision precision) {
#if defined(__x86_64__)
  if (precision == Precision::F32) return {"x86-64-v4", "x86-64-v3", "x86-64"};
  if (precision == Precision::Int8)
    return {"sapphirerapids", "cascadelake", "x86-64-v4", "alderlake", "x86-64-v3", "x86-64"};
  return {"sapphirerapids", "cooperlake", "x86-64-v4", "x86-64-v3", "x86-64"};
#else
  return {"generic"};
#endif
}

Contents compile(const toolkit::Trained& model, Precision precision,
                 const std::vector<std::string>& cpus) {
  std::vector<ir::Graph> graphs{driver::decoding_graph(model.run.model, {})};
  if (const std::optional<std::string> alignment = toolkit::alignment_watch(model.run.model))
    graphs.push_back(driver::decoding_graph(model.run.model, {*alignment}));

  Contents contents;
  for (const auto& [name, tensor] : model.weights->parameters())
    contents.weights[name] = clone(tensor, runtime::DType::F32);
  contents.image = describe(model.run, contents.weights);
  for (const std::string& cpu : cpus) {
    const backend::Target target = checkable_target(cpu, precision);
    contents.image.variants.push_back({target.cpu, target.instructions});
  }
  std::vector<std::future<std::pair<Program, backend::Object>>> jobs;
  for (const std::string& cpu : cpus) {
    CompileOptions options{.precision = precision, .cpu = cpu};
    driver::for_decoding(options);
    for (const ir::Graph& graph : graphs) {
      jobs.push_back(std::async(std::launch::async, compile_program, std::cref(graph), options,
                                fmt::format("program{}.", jobs.size())));
    }
  }
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    auto [program, object] = jobs[i].get();
    program.first_kernel = std::ssize(contents.kernels);
    contents.image.variants[i / graphs.size()].programs.push_back(std::move(program));
    contents.kernels.insert(contents.kernels.end(), object.kernels.begin(), object.kernels.end());
    contents.objects.push_back(std::move(object.bytes));
  }
  return contents;
}

}  // namespace heed::exported
