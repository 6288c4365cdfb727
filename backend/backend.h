// The back end: a plan in, machine code out. This header and target.h hide LLVM from the rest.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/target.h"
#include "ir/compiled.h"

namespace heed::backend {

// $HEED_CACHE if that is set, and else `heed` in the user's cache folder.
std::string default_cache_folder();

// Keeps object code in `cache_folder`, unless that is empty. Throws UserError if the host cannot
// run the target's code.
std::shared_ptr<const ir::Compiled> compile(ir::Plan plan, const Target& target,
                                            const std::string& cache_folder, int threads = 1);

std::string llvm_text(const ir::Plan& plan, const Target& target);
std::string assembly_text(const ir::Plan& plan, const Target& target);

struct KernelCode {
  std::string llvm;
  std::string assembly;
};

// For each kernel; and last, for the functions that they share.
std::vector<KernelCode> kernel_code(const ir::Plan& plan, const Target& target);

}  // namespace heed::backend
