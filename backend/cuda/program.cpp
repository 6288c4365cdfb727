// Chooses a generator for each of a plan's steps, and runs LLVM's NVPTX target on their code.
#include <fmt/core.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>
#include <cctype>
#include <future>

#include "backend/cache.h"
#include "backend/cuda/generators.h"
#include "backend/module.h"
#include "ir/error.h"
#include "ir/placement.h"

namespace heed::backend::cuda {
namespace {

using namespace ir;

std::unique_ptr<llvm::TargetMachine> make_machine(const Gpu& gpu) {
  constexpr const char* kTriple = "nvptx64-nvidia-cuda";
  static const llvm::Target* const target = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(kTriple, error);
  }();
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.MCOptions.AsmVerbose = false;
  // The driver compiles PTX for any later card too.
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(kTriple, gpu.architecture >= 90 ? "sm_90" : "sm_80", "+ptx78",
                                  options, {}, {}, llvm::CodeGenOptLevel::Less));
}

// PTX's names are C's. The number keeps those apart that differ only in other characters.
std::string entry_name(std::string name, int kernel) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return fmt::format("{}_{}", name, kernel);
}

struct Job {
  gpu::Launch* launch = nullptr;
  std::function<void(ThreadCode&)> generate;
};

class ProgramBuilder {
 public:
  ProgramBuilder(const Plan& plan, const Gpu& gpu, const Options& options)
      : plan_(plan), graph_(plan.graph), gpu_(gpu), options_(options) {}

  // The launches come from building the code, which is quick beside optimising it, so only that is
  // cached.
  gpu::Program run() {
    add(plan_.prepare);
    add(plan_.run);
    const int count = std::clamp(static_cast<int>(jobs_.size() / 4), 1, options_.modules);
    const ObjectCache cache(
        options_.cache_folder, plan_,
        {.cpu = fmt::format("sm_{}", gpu_.architecture),
         .features = fmt::format("{} {} {} {} {}", gpu_.multiprocessors, gpu_.shared_bytes,
                                 gpu_.resident_bytes, options_.library, count)});
    const std::optional<std::vector<Generated>> cached = cache.load();
    std::vector<std::future<std::string>> texts;
    texts.reserve(count);
    for (int module = 0; module < count; ++module) {
      texts.push_back(std::async(module == 0 ? std::launch::deferred : std::launch::async,
                                 &ProgramBuilder::compile, this, module, count, !cached));
    }
    std::vector<Generated> made;
    made.reserve(count);
    for (std::future<std::string>& text : texts) made.push_back({text.get()});
    if (!cached) cache.save(made);
    for (const Generated& module : cached ? *cached : made)
      program_.modules.push_back(module.bytes);
    return std::move(program_);
  }

 private:
  void add(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (step.body.empty()) {
        add_kernel(step.kernel);
      } else if (step.index != graph_.stepped && fits_on_chip(plan_, step, gpu_)) {
        add_scan(step);
      } else {
        add(step.body);
      }
    }
  }

  void add_scan(const Step& scan) {
    const std::vector<int> kernels = kernels_of(scan);
    gpu::Launch& launch = program_.scans[&scan];
    launch.entry = entry_name("scan." + graph_.indices[scan.index].name, kernels[0]);
    jobs_.push_back({&launch, [this, &scan, kernels](ThreadCode& code) {
                       mark_read_only(code, kernels);
                       generate_scan(code, plan_, scan, gpu_);
                     }});
  }

  void add_kernel(int number) {
    const Kernel& kernel = plan_.kernels[number];
    gpu::Launch& launch = program_.kernels[number];
    launch = {.entry = entry_name(kernel.name, number), .parts = {{number}}};
    const Node& first = graph_[kernel.nests[0].items[0].value];
    const auto generator = graph_.is_product(first)                             ? generate_product
                           : first.is<op::Scatter>() && first.type.rows.empty() ? generate_scatter
                                                                                : generate_rows;
    jobs_.push_back({&launch, [this, &kernel, number, generator](ThreadCode& code) {
                       mark_read_only(code, {number});
                       ThreadEmitter emitter(code, plan_, kernel);
                       generator(emitter);
                     }});
    if (options_.library && graph_.is_product(first) && suits_library(kernel))
      add_library_product(number);
  }

  // A library wants plain matrices, whose rows are aligned.
  bool suits_library(const Kernel& kernel) const {
    const Value result = kernel.nests[0].items[0].value;
    const Node& pack = graph_[graph_[result].operands[1]];
    const auto is_plain = [&](Value value) {
      const Buffer& buffer = plan_.buffers.at(value);
      const Type& type = graph_[value].type;
      return type.rows.empty()
                 ? type.shape[1] * byte_size(type.element) % gpu::kAlignment == 0
                 : buffer.space == Buffer::Space::Arena &&
                       buffer.row_bytes % gpu::kAlignment == 0 && !graph_[value].is_given();
    };
    return gpu::is_library_product(graph_, graph_[result]) && kernel.bound.empty() &&
           kernel.nests[0].items.size() == 1 &&
           std::ranges::all_of(std::array{graph_[result].operands[0], pack.operands[0], result},
                               is_plain);
  }

  void add_library_product(int number) {
    const Kernel& kernel = plan_.kernels[number];
    const Value result = kernel.nests[0].items[0].value;
    const Node& pack = graph_[graph_[result].operands[1]];
    gpu::LibraryProduct& product =
        program_.library[number] = {graph_[result].operands[0],
                                    pack.operands[0],
                                    result,
                                    pack.type.rows.empty() && pack.as<op::Pack>()->axis == 1,
                                    {.entry = entry_name("clear." + kernel.name, number)}};
    jobs_.push_back({&product.clear, [this, &kernel, &product](ThreadCode& code) {
                       ThreadEmitter emitter(code, plan_, kernel);
                       generate_clear(emitter, {product.left, product.right});
                     }});
  }

  // An input without rows may be an output too, as the optimiser's weights are.
  void mark_read_only(ThreadCode& code, const std::vector<int>& kernels) const {
    std::set<Value> written;
    for (const int kernel : kernels)
      written.insert(plan_.kernels[kernel].writes.begin(), plan_.kernels[kernel].writes.end());
    for (const int kernel : kernels) {
      for (const Value value : plan_.kernels[kernel].reads) {
        const Node& node = graph_[value];
        if (!written.contains(value) && !(node.is<op::Input>() && node.type.rows.empty()))
          code.set_read_only(value);
      }
    }
  }

  std::string compile(int number, int count, bool to_text) const {
    const std::unique_ptr<llvm::TargetMachine> machine = make_machine(gpu_);
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    const std::unique_ptr<llvm::Module> module = make_module(context, *machine);
    for (std::size_t i = number; i < jobs_.size(); i += count) {
      jobs_[i].launch->module = number;
      ThreadCode code(*module, *jobs_[i].launch);
      jobs_[i].generate(code);
    }
    return to_text ? emit(*module, *machine, Form::Assembly) : "";
  }

  const Plan& plan_;
  const Graph& graph_;
  const Gpu& gpu_;
  const Options& options_;
  gpu::Program program_;
  std::vector<Job> jobs_;
};

}  // namespace

Gpu typical_gpu(const std::string& architecture) {
  if (architecture == "sm_80") return {80, 108, 163 << 10};
  if (architecture == "sm_90") return {};
  throw UserError(fmt::format("`{}` is not sm_80 or sm_90, the two forms of PTX", architecture));
}

gpu::Program generate(Plan& plan, const Gpu& gpu, const Options& options) {
  for (const Node& node : plan.graph.nodes) {
    if (node.stored && (node.is<op::Pack, op::Distinct>() || byte_size(node.type.element) == 1))
      throw UserError("this program was optimised for a processor; optimise it with --device cuda");
  }
  for (auto& [value, buffer] : plan.buffers) buffer.whole_rows = false;
  place_buffers(plan, Pace::Apart);
  return ProgramBuilder(plan, gpu, options).run();
}

}  // namespace heed::backend::cuda
