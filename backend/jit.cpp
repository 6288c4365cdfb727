// Compiles a plan's kernels, on several threads, and links them into this process with ORC.
#include <fcntl.h>
#include <fmt/core.h>
#include <llvm/ExecutionEngine/Orc/DebugObjectManagerPlugin.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <future>

#include "backend/backend.h"
#include "backend/cache.h"
#include "backend/module.h"
#include "backend/tile.h"
#include "ir/amx_grant.h"
#include "ir/error.h"

namespace heed::backend {
namespace {

constexpr std::size_t kKernelsPerThread = 8;

template <class T>
T checked(llvm::Expected<T> result) {
  if (!result) throw InternalError(llvm::toString(result.takeError()));
  return std::move(*result);
}

// Lists each function in the file where perf looks for the names of generated code.
class PerfMap : public llvm::orc::ObjectLinkingLayer::Plugin {
  using Responsibility = llvm::orc::MaterializationResponsibility;
  using Key = llvm::orc::ResourceKey;

  static llvm::Error list_functions(llvm::jitlink::LinkGraph& graph) {
    std::string lines;
    for (const llvm::jitlink::Symbol* symbol : graph.defined_symbols()) {
      if (!symbol->isCallable()) continue;
      lines += fmt::format("{:x} {:x} {}\n", symbol->getAddress().getValue(), symbol->getSize(),
                           symbol->getName().str());
    }
    const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
    const int file =
        open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0 || write(file, lines.data(), lines.size()) < 0)
      fmt::print(stderr, "warning: cannot write {}\n", path);
    if (file >= 0) close(file);
    return llvm::Error::success();
  }

  void modifyPassConfig(Responsibility&, llvm::jitlink::LinkGraph&,
                        llvm::jitlink::PassConfiguration& passes) override {
    passes.PostFixupPasses.emplace_back(list_functions);
  }
  llvm::Error notifyFailed(Responsibility&) override { return llvm::Error::success(); }
  llvm::Error notifyRemovingResources(llvm::orc::JITDylib&, Key) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(llvm::orc::JITDylib&, Key, Key) override {}
};

void announce_kernels(llvm::orc::LLJIT& jit) {
  using namespace llvm::orc;
  auto& linker = llvm::cast<ObjectLinkingLayer>(jit.getObjLinkingLayer());
  ExecutionSession& session = jit.getExecutionSession();
  // By address: where Heed is a plug-in, as in Python, LLVM's symbols cannot be found by name.
  auto debugger = std::make_unique<EPCDebugObjectRegistrar>(
      session, ExecutorAddr::fromPtr(&llvm_orc_registerJITLoaderGDBWrapper));
  linker.addPlugin(std::make_unique<DebugObjectManagerPlugin>(
      session, std::move(debugger), /*RequireDebugSections=*/false, /*AutoRegisterCode=*/true));
  if (std::getenv("HEED_PERF_MAP") != nullptr) linker.addPlugin(std::make_unique<PerfMap>());
}

std::vector<Generated> generate_objects(const ir::Plan& plan, const Target& target, int threads) {
  const std::size_t shares =
      std::clamp<std::size_t>(plan.kernels.size() / kKernelsPerThread, 1, threads);
  std::vector<std::future<Generated>> jobs;
  jobs.reserve(shares);
  for (std::size_t share = 0; share < shares; ++share) {
    jobs.push_back(std::async(share == 0 ? std::launch::deferred : std::launch::async, [&, share] {
      return generate(plan, target, Form::Object, share, shares);
    }));
  }
  std::vector<Generated> objects;
  objects.reserve(shares);
  for (std::future<Generated>& job : jobs) objects.push_back(job.get());
  return objects;
}

bool has_narrow_products(const ir::Plan& plan) {
  return std::ranges::any_of(plan.graph.nodes, [](const ir::Node& node) {
    return node.is<ir::op::Pack>() && node.type.element != ir::Element::F32;
  });
}

}  // namespace

std::shared_ptr<const ir::Compiled> compile(ir::Plan plan, const Target& target,
                                            const std::string& cache_folder, int threads) {
  if (!target.missing.empty()) {
    throw UserError(fmt::format("this machine cannot run code for `{}`: it lacks {}", target.cpu,
                                target.missing));
  }
  if (target.amx && has_narrow_products(plan) && !ir::request_amx())
    return compile(std::move(plan), without_amx(target), cache_folder);
  const ObjectCache cache(cache_folder, plan, target);
  std::optional<std::vector<Generated>> objects = cache.load();
  if (!objects) cache.save(objects.emplace(generate_objects(plan, target, threads)));

  const std::shared_ptr<llvm::orc::LLJIT> jit = checked(
      llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
  announce_kernels(*jit);
  std::vector<ir::Entry> entries(plan.kernels.size());
  for (const Generated& generated : *objects) {
    for (const auto& [kernel, grid] : generated.grids) entries[kernel].grid = grid;
    llvm::cantFail(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(generated.bytes)));
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i].run = checked(jit->lookup(plan.kernels[i].name)).toPtr<decltype(ir::Entry::run)>();
  }
  return std::make_shared<ir::Compiled>(
      ir::Compiled{std::move(plan), std::move(entries), work_bytes(target), jit});
}

std::string llvm_text(const ir::Plan& plan, const Target& target) {
  return generate(plan, target, Form::Llvm).bytes;
}

std::string assembly_text(const ir::Plan& plan, const Target& target) {
  return generate(plan, target, Form::Assembly).bytes;
}

std::vector<KernelCode> kernel_code(const ir::Plan& plan, const Target& target) {
  std::vector<KernelCode> code(plan.kernels.size() + 1);
  const auto fill = [&](Form form, std::string KernelCode::* text) {
    for (std::size_t i = 0; i < code.size(); ++i)
      code[i].*text = generate(plan, target, form, i, code.size()).bytes;
  };
  auto assembly = std::async(std::launch::async, fill, Form::Assembly, &KernelCode::assembly);
  fill(Form::Llvm, &KernelCode::llvm);
  assembly.get();
  return code;
}

}  // namespace heed::backend
