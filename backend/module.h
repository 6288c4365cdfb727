// Generates LLVM modules for a plan's kernels, and turns them into text or object code.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/target.h"
#include "ir/compiled.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
}  // namespace llvm

namespace heed::backend {

enum class Form : std::uint8_t { Llvm, Assembly, Object };

// The kernels that have code of their own, which all the others share.
std::vector<int> distinct_kernels(const ir::Plan& plan);

// What one module holds. Several may be generated at the same time, and linked together.
struct Contents {
  std::vector<int> kernels;
  bool tiles = true;   // The functions that all products call.
  std::string prefix;  // Of every function's name.
};

// Throws UserError if the plan was made for another target.
std::string generate(const ir::Plan& plan, const Target& target, Form form,
                     const Contents& contents);

std::unique_ptr<llvm::Module> make_module(llvm::LLVMContext& context,
                                          const llvm::TargetMachine& machine);
// Verifies and optimises it first.
std::string emit(llvm::Module& module, llvm::TargetMachine& machine, Form form);

}  // namespace heed::backend
