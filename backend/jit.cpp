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
#include "ir/error.h"
#include "ir/text.h"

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

std::vector<std::string> generate_objects(const ir::Plan& plan, const std::vector<int>& kernels,
                                          const Target& target, int threads) {
  std::vector<Contents> shares(
      std::clamp<std::size_t>(kernels.size() / kKernelsPerThread, 1, threads), {.tiles = false});
  for (std::size_t i = 0; i < kernels.size(); ++i)
    shares[i % shares.size()].kernels.push_back(kernels[i]);
  shares.back().tiles = true;
  std::vector<std::future<std::string>> jobs;
  jobs.reserve(shares.size());
  for (const Contents& share : shares) {
    jobs.push_back(std::async(jobs.empty() ? std::launch::deferred : std::launch::async,
                              [&] { return generate(plan, target, Form::Object, share); }));
  }
  std::vector<std::string> objects;
  objects.reserve(shares.size());
  for (std::future<std::string>& job : jobs) objects.push_back(job.get());
  return objects;
}

// All that the code of these kernels depends on, apart from the target.
std::string identity(const ir::Plan& plan, const std::vector<int>& kernels) {
  const ir::Graph& graph = plan.graph;
  std::string bytes = ir::print(ir::Graph{.lengths = graph.lengths,
                                          .indices = graph.indices,
                                          .stepped = graph.stepped,
                                          .beam = graph.beam});
  for (const int number : kernels) {
    const std::string code = ir::fingerprint(plan, plan.kernels[number]);
    bytes += fmt::format("\n{} {} {}", plan.kernels[number].name, code.size(), code);
  }
  return bytes;
}

}  // namespace

std::shared_ptr<const ir::Compiled> compile(ir::Plan plan, const Target& target,
                                            const std::string& cache_folder, int threads) {
  if (!target.missing.empty()) {
    throw UserError(fmt::format("this machine cannot run code for `{}`: it lacks {}", target.cpu,
                                target.missing));
  }
  const std::vector<int> kernels = distinct_kernels(plan);
  const ObjectCache cache(cache_folder, identity(plan, kernels),
                          target.cpu + " " + target.features);
  std::optional<std::vector<std::string>> objects = cache.load();
  if (!objects) cache.save(objects.emplace(generate_objects(plan, kernels, target, threads)));

  const std::shared_ptr<llvm::orc::LLJIT> jit = checked(
      llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
  announce_kernels(*jit);
  for (const std::string& object : *objects)
    llvm::cantFail(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  std::vector<ir::KernelFunction> entries(plan.kernels.size());
  for (const int number : kernels)
    entries[number] = checked(jit->lookup(plan.kernels[number].name)).toPtr<ir::KernelFunction>();
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = entries[plan.kernels[i].code];
  return std::make_shared<ir::Compiled>(
      ir::Compiled{std::move(plan), std::move(entries), work_bytes(target), jit});
}

std::string llvm_text(const ir::Plan& plan, const Target& target) {
  return generate(plan, target, Form::Llvm, {distinct_kernels(plan)});
}

std::string assembly_text(const ir::Plan& plan, const Target& target) {
  return generate(plan, target, Form::Assembly, {distinct_kernels(plan)});
}

std::vector<KernelCode> kernel_code(const ir::Plan& plan, const Target& target) {
  std::vector<KernelCode> code(plan.kernels.size() + 1);
  const auto fill = [&](Form form, std::string KernelCode::* text) {
    for (int i = 0; i < plan.kernels.size(); ++i) {
      const int like = plan.kernels[i].code;
      code[i].*text = like < i ? code[like].*text : generate(plan, target, form, {{i}, false});
    }
    code.back().*text = generate(plan, target, form, {});
  };
  auto assembly = std::async(std::launch::async, fill, Form::Assembly, &KernelCode::assembly);
  fill(Form::Llvm, &KernelCode::llvm);
  assembly.get();
  return code;
}

}  // namespace heed::backend
