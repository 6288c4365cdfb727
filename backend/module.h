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

struct Generated {
  std::string bytes;
  std::vector<std::pair<std::size_t, ir::Grid>> grids;  // By kernel.
};

// Share number `share` of `shares`, which may be generated at the same time and linked together.
// Its functions' names start with `prefix`.
Generated generate(const ir::Plan& plan, const Target& target, Form form, std::size_t share = 0,
                   std::size_t shares = 1, const std::string& prefix = "");

std::unique_ptr<llvm::Module> make_module(llvm::LLVMContext& context,
                                          const llvm::TargetMachine& machine);
// Verifies and optimises it first.
std::string emit(llvm::Module& module, llvm::TargetMachine& machine, Form form);

}  // namespace heed::backend
