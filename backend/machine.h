// LLVM's description of a target.
#pragma once

#include <memory>

#include "backend/target.h"

namespace llvm {
class TargetMachine;
}

namespace heed::backend {

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target);

}  // namespace heed::backend
