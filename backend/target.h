// The processor that code is generated for.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/target.h"

namespace heed::backend {

struct Target : ir::TargetInfo {
  std::string cpu;
  std::string features;
  int registers = 16;
  bool fma = false;
  bool native_int8 = false;
  bool amx = false;     // Tiles of bf16 and of bytes.
  std::string missing;  // The features that the host lacks; such code can be printed but not run.
  std::vector<std::string> instructions;  // The extensions that generated code may use.
};

// `cpu` is one of LLVM's names, or empty or "native" for the host. Throws UserError otherwise.
Target find_target(const std::string& cpu);

// As LLVM writes them, with those turned off that a processor may report and yet fault on.
std::string safe_features(const std::map<std::string, bool>& reported);

Target without_amx(Target target);

}  // namespace heed::backend
