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
#include "ir/text.h"
#include "ir/verify_plan.h"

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
        options_.cache_folder, print(plan_),
        fmt::format("sm_{} {} {} {} {}", gpu_.architecture, gpu_.multiprocessors, gpu_.shared_bytes,
                    gpu_.resident_bytes, count));
    const std::optional<std::vector<std::string>> cached = cache.load();
    std::vector<std::future<std::string>> texts;
    texts.reserve(count);
    for (int module = 0; module < count; ++module) {
      texts.push_back(std::async(module == 0 ? std::launch::deferred : std::launch::async,
                                 &ProgramBuilder::compile, this, module, count, !cached));
    }
    std::vector<std::string> made;
    made.reserve(count);
    for (std::future<std::string>& text : texts) made.push_back(text.get());
    if (!cached) cache.save(made);
    program_.modules = cached.value_or(made);
    for (const auto& [kernel, like] : borrowers_) borrow_code(kernel, like);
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
    if (kernel.schedule.library && has_plain_matrices(kernel)) add_library_product(number);
    if (const auto [like, fresh] = owners_.try_emplace(kernel.code, number); !fresh) {
      borrowers_.emplace(number, like->second);
      return;
    }
    const auto generator = kernel.schedule.multiplies()                      ? generate_product
                           : kernel.schedule.kind == Schedule::Kind::Scatter ? generate_scatter
                                                                             : generate_rows;
    jobs_.push_back({&launch, [this, &kernel, number, generator](ThreadCode& code) {
                       mark_read_only(code, {number});
                       ThreadEmitter emitter(code, plan_, kernel);
                       generator(emitter);
                     }});
  }

  // Launches the code of the kernel `like`, with the arguments of the kernel `number`.
  void borrow_code(int number, int like) {
    using enum gpu::Argument::Kind;
    const std::vector<Value>& theirs = plan_.kernels[like].operands;
    gpu::Launch& launch = program_.kernels[number] = program_.kernels[like];
    launch.parts[0].kernel = number;
    for (auto& [kind, which, index] : launch.arguments) {
      if (kind == GroupScratch) which = number;
      if (kind == Buffer || kind == Number || kind == Site || kind == Stride)
        which = plan_.kernels[number].operands[std::ranges::find(theirs, which) - theirs.begin()];
    }
  }

  // A library wants plain matrices, whose rows are aligned.
  bool has_plain_matrices(const Kernel& kernel) const {
    const Value result = kernel.first();
    const Node& pack = graph_[graph_[result].operands[1]];
    const auto is_plain = [&](Value value) {
      const Buffer& buffer = plan_.buffers.at(value);
      const Type& type = graph_[value].type;
      return type.rows.empty()
                 ? type.shape[1] * byte_size(type.element) % gpu::kAlignment == 0
                 : buffer.space == Buffer::Space::Arena &&
                       buffer.row_bytes % gpu::kAlignment == 0 && !graph_[value].is_given();
    };
    return kernel.nests[0].items.size() == 1 &&
           std::ranges::all_of(std::array{graph_[result].operands[0], pack.operands[0], result},
                               is_plain);
  }

  void add_library_product(int number) {
    const Kernel& kernel = plan_.kernels[number];
    const Value result = kernel.first();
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
  std::map<int, int> owners_;     // By Kernel::code, the kernel for which that code is generated.
  std::map<int, int> borrowers_;  // For each other kernel, the one whose code it runs.
};

}  // namespace

Gpu typical_gpu(const std::string& architecture) {
  if (architecture == "sm_80") return {80, 108, 163 << 10};
  if (architecture == "sm_90") return {};
  throw UserError(fmt::format("`{}` is not sm_80 or sm_90, the two forms of PTX", architecture));
}

gpu::Program generate(Plan& plan, const Gpu& gpu, const Options& options) {
  require_for_gpu(plan);
  place_buffers(plan, Pace::Apart);
  return ProgramBuilder(plan, gpu, options).run();
}

}  // namespace heed::backend::cuda
