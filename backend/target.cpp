#include "backend/target.h"

#include <fmt/core.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include <algorithm>
#include <array>
#include <utility>

#include "backend/machine.h"
#include "backend/tile.h"
#include "ir/amx_grant.h"
#include "ir/error.h"

namespace heed::backend {
namespace {

const llvm::Target& architecture() {
  static const llvm::Target* const found = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(llvm::sys::getProcessTriple(), error);
  }();
  require(found != nullptr, "LLVM does not support this machine");
  return *found;
}

std::unique_ptr<llvm::MCSubtargetInfo> describe(const std::string& cpu,
                                                const std::string& features) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      architecture().createMCSubtargetInfo(llvm::sys::getProcessTriple(), cpu, features));
}

// Generated code is arithmetic, so system features such as those for security do not matter.
bool computes(const std::string& feature) {
  constexpr std::array kFamilies{"avx", "sse",    "ssse",  "fma",   "bmi",  "sve",  "xop",
                                 "tbm", "popcnt", "lzcnt", "movbe", "f16c", "gfni", "amx"};
  return std::ranges::any_of(kFamilies,
                             [&](const char* name) { return feature.starts_with(name); });
}

// LLVM 19 reads these from CPUID alone, without asking whether the kernel saves their registers.
constexpr std::array kUnsafeFeatures{"egpr", "push2pop2", "ppx", "ndd",         "ccmp",
                                     "nf",   "cf",        "zu",  "avx10.1-256", "avx10.1-512"};

}  // namespace

std::string safe_features(const std::map<std::string, bool>& reported) {
  llvm::SubtargetFeatures features;
  for (const auto& [name, present] : reported)
    features.AddFeature(name, present && std::ranges::count(kUnsafeFeatures, name) == 0);
  return features.getString();
}

Target find_target(const std::string& cpu) {
  const llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  Target target;
  target.cpu = cpu;
  if (cpu.empty() || cpu == "native") {
    target.cpu = llvm::sys::getHostCPUName();
    std::map<std::string, bool> reported;
    for (const auto& feature : host) reported.emplace(feature.first(), feature.second);
    target.features = safe_features(reported);
  } else if (!describe("", "")->isCPUStringValid(cpu)) {
    throw UserError(
        fmt::format("`{}` is not a processor that LLVM knows; try `native` or `x86-64-v3`", cpu));
  }

  const auto info = describe(target.cpu, target.features);
  std::vector<std::string> enabled;
  for (const llvm::SubtargetFeatureKV& feature : info->getEnabledProcessorFeatures())
    enabled.emplace_back(feature.Key);
  const auto has = [&](std::string_view name) { return std::ranges::count(enabled, name) != 0; };
  if (info->getTargetTriple().isX86() && !has("64bit"))
    throw UserError(fmt::format("`{}` is not a 64-bit processor", cpu));
  target.lanes = has("avx512vl") ? 16 : has("avx") ? 8 : 4;
  target.registers = has("avx512vl") || has("neon") ? 32 : 16;
  target.fma = has("fma") || has("neon");
  target.native_bf16 = has("avx512bf16");
  target.native_int8 = has(target.lanes == 16 ? "avx512vnni" : "avxvnni");
  target.amx = target.lanes == 16 && has("amx-bf16") && has("amx-int8");
  for (const std::string& name : enabled) {
    if (!computes(name) || !host.contains(name)) continue;
    target.instructions.push_back(name);
    if (!host.lookup(name)) target.missing += (target.missing.empty() ? "" : ", ") + name;
  }
  if (target.amx) target.instructions.emplace_back(ir::kAmxGrant);
  describe_tiles(target);
  return target;
}

Target without_amx(Target target) {
  if (!std::exchange(target.amx, false)) return target;
  // The object cache knows a target by its features.
  target.features += target.features.empty() ? "-amx-tile" : ",-amx-tile";
  std::erase_if(target.instructions, [](const std::string& name) {
    return name.starts_with("amx") || name == ir::kAmxGrant;
  });
  describe_tiles(target);
  return target;
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  llvm::TargetOptions options;
  // Multiplies and adds are fused only where the generator asks, so results do not depend on what
  // the instruction selector finds.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(architecture().createTargetMachine(
      llvm::sys::getProcessTriple(), target.cpu, target.features, options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

}  // namespace heed::backend
