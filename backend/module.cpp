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

void generate_kernel(llvm::Module& module, const Target& target, const ir::Plan& plan,
                     const ir::Kernel& kernel) {
  using enum ir::Schedule::Kind;
  Code code(module, target, kernel.name, "pip");
  Emitter emitter(code, plan, kernel);
  switch (kernel.schedule.kind) {
    case Rows:
    case Scatter:
      return generate_rows(emitter);
    case RowGroups:
      return generate_row_groups(emitter);
    case Features:
      return generate_features(emitter);
    case Product:
    case ProductRows:
      return generate_product(emitter);
    case OuterProduct:
      return generate_outer_product(emitter);
    case Pack:
      return generate_pack(emitter);
    case Distinct:
      return;
  }
}

// Whether the schedule's sizes cover the kernel's matrix, in pieces that the target's tile can
// take.
bool fits(const ir::Graph& graph, const ir::Kernel& kernel, const Target& target) {
  using Kind = ir::Schedule::Kind;
  const ir::Schedule& schedule = kernel.schedule;
  const ir::Grid& grid = schedule.grid;
  const ir::Node& node = graph[kernel.first()];
  const ir::Shape& shape = node.type.shape;
  if (schedule.kind == Kind::Pack) {
    const bool covers = grid.rows.empty()
                            ? grid.columns == ir::ceil_div(shape[0], schedule.height)
                            : grid.block == schedule.height && grid.unit == grid.block;
    return covers && schedule.panel == target.tile(node.type.element).panel &&
           (node.as<ir::op::Pack>()->axis == 0 ? schedule.height % per_word(node.type.element) == 0
                                               : schedule.height == target.lanes);
  }
  if (!schedule.multiplies()) return true;
  const ir::ProductTile& tile = target.tile(graph[node.operands[1]].type.element);
  const bool outer = schedule.kind == Kind::OuterProduct;
  const std::int64_t rows = outer ? schedule.height : grid.block;
  const std::int64_t tasks = outer ? ir::ceil_div(shape[0], schedule.height) : 1;
  return schedule.panel == tile.panel && rows > 0 && rows <= tile.block_rows &&
         schedule.groups >= ir::ceil_div(shape.back(), tile.block_columns) &&
         (schedule.kind == Kind::ProductRows
              ? grid.columns == 1
              : grid.columns % tasks == 0 && grid.columns / tasks == schedule.groups);
}

// The elements that the plan's products multiply. Throws UserError if it is for another target.
std::set<ir::Element> multiplied(const ir::Plan& plan, const Target& target) {
  std::set<ir::Element> elements;
  for (const ir::Kernel& kernel : plan.kernels) {
    if (kernel.schedule.multiplies()) {
      const ir::Node& packed = plan.graph[plan.graph[kernel.first()].operands[1]];
      if (!packed.stored)
        throw UserError("this program was optimised for a GPU, whose code is --emit ptx");
      elements.insert(packed.type.element);
    }
    if (fits(plan.graph, kernel, target)) continue;
    throw UserError("the schedule of @" + kernel.name +
                    " does not suit this processor; add --pass plan to choose it again");
  }
  return elements;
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

std::vector<int> distinct_kernels(const ir::Plan& plan) {
  std::vector<int> kernels;
  for (int number = 0; number < plan.kernels.size(); ++number) {
    if (plan.kernels[number].code == number) kernels.push_back(number);
  }
  return kernels;
}

std::string generate(const ir::Plan& plan, const Target& target, Form form,
                     const Contents& contents) {
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(form == Form::Object);
  const std::unique_ptr<llvm::Module> module = make_module(context, *machine);

  const std::set<ir::Element> elements = multiplied(plan, target);

  for (const int kernel : contents.kernels)
    generate_kernel(*module, target, plan, plan.kernels[kernel]);
  for (const ir::Element element : elements) {
    if (contents.tiles) define_block(*module, target, element);
  }
  for (llvm::Function& function : *module) {
    if (!function.isIntrinsic()) function.setName(contents.prefix + function.getName().str());
  }
  return emit(*module, *machine, form);
}

}  // namespace heed::backend
