#include "backend/module.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include <set>

#include "backend/generators.h"
#include "backend/machine.h"
#include "backend/tile.h"
#include "ir/error.h"

namespace heed::backend {
namespace {

// The generators emit vector code themselves, so a few cheap passes are enough.
void optimise(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  // A GPU's threads compute in scalars.
  llvm::cantFail(builder.parsePassPipeline(
      passes, machine.getTargetTriple().isNVPTX()
                  ? "function(sroa,scalarizer,early-cse,instcombine<no-verify-fixpoint>,"
                    "simplifycfg,loop-mssa(licm),early-cse)"
                  : "function(sroa,early-cse,simplifycfg,loop-mssa(licm),early-cse)"));
  passes.run(module, modules);
}

ir::Grid generate_kernel(llvm::Module& module, const Target& target, const ir::Plan& plan,
                         const ir::Kernel& kernel) {
  Code code(module, target, kernel.name, "pip");
  Emitter emitter(code, plan, kernel);
  if (plan.graph[kernel.nests[0].items[0].value].is<ir::op::Distinct>()) return {};
  if (kernel.region.kind == ir::Region::Kind::Product) {
    generate_product(emitter);
  } else if (plan.graph[kernel.nests[0].items[0].value].is<ir::op::Pack>()) {
    generate_pack(emitter);
  } else {
    generate_rows(emitter);
  }
  return emitter.grid();
}

}  // namespace

std::unique_ptr<llvm::Module> make_module(llvm::LLVMContext& context,
                                          const llvm::TargetMachine& machine) {
  auto module = std::make_unique<llvm::Module>("heed", context);
  module->setTargetTriple(machine.getTargetTriple().str());
  module->setDataLayout(machine.createDataLayout());
  return module;
}

std::string emit(llvm::Module& module, llvm::TargetMachine& machine, Form form) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream out(bytes);
  if (llvm::verifyModule(module, &out))
    throw InternalError("generated code is not valid: " + bytes.str().str());
  optimise(module, machine);
  if (form == Form::Llvm) {
    module.print(out, nullptr);
  } else {
    llvm::legacy::PassManager passes;
    const auto type = form == Form::Object ? llvm::CodeGenFileType::ObjectFile
                                           : llvm::CodeGenFileType::AssemblyFile;
    require(!machine.addPassesToEmitFile(passes, out, nullptr, type),
            "LLVM cannot emit code for the target");
    passes.run(module);
  }
  return bytes.str().str();
}

Generated generate(const ir::Plan& plan, const Target& target, Form form, std::size_t share,
                   std::size_t shares, const std::string& prefix) {
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(form == Form::Object);
  const std::unique_ptr<llvm::Module> module = make_module(context, *machine);

  if (std::ranges::any_of(plan.graph.nodes, [](const ir::Node& node) {
        return node.is<ir::op::Pack>() && !node.stored;
      }))
    throw UserError("this program was optimised for a GPU, whose code is --emit ptx");
  Generated generated;
  for (std::size_t i = share; i < plan.kernels.size(); i += shares) {
    generated.grids.emplace_back(i, generate_kernel(*module, target, plan, plan.kernels[i]));
  }
  std::set<ir::Element> multiplied;
  for (const ir::Node& node : plan.graph.nodes) {
    if (share + 1 == shares && node.is<ir::op::Pack>() &&
        multiplied.insert(node.type.element).second) {
      define_block(*module, target, node.type.element);
    }
  }

  for (llvm::Function& function : *module) {
    if (!function.isIntrinsic()) function.setName(prefix + function.getName().str());
  }
  generated.bytes = emit(*module, *machine, form);
  return generated;
}

}  // namespace heed::backend
