// Compiles a plan's kernels, on several threads, and links them into this process with ORC.
#include <fmt/core.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/Threading.h>

#include <algorithm>
#include <future>

#include "backend/backend.h"
#include "backend/cache.h"
#include "backend/module.h"
#include "backend/tile.h"
#include "ir/error.h"

namespace heed::backend {
namespace {

constexpr std::size_t kKernelsPerThread = 8;

template <class T>
T checked(llvm::Expected<T> result) {
  if (!result) throw InternalError(llvm::toString(result.takeError()));
  return std::move(*result);
}

std::vector<Generated> generate_objects(const ir::Plan& plan, const Target& target) {
  const std::size_t shares =
      std::clamp<std::size_t>(plan.kernels.size() / kKernelsPerThread, 1,
                              llvm::hardware_concurrency().compute_thread_count());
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

}  // namespace

std::shared_ptr<const ir::Compiled> compile(ir::Plan plan, const Target& target,
                                            const std::string& cache_folder) {
  if (!target.missing.empty()) {
    throw UserError(fmt::format("this machine cannot run code for `{}`: it lacks {}", target.cpu,
                                target.missing));
  }
  const ObjectCache cache(cache_folder, plan, target);
  std::optional<std::vector<Generated>> objects = cache.load();
  if (!objects) cache.save(objects.emplace(generate_objects(plan, target)));

  const std::shared_ptr<llvm::orc::LLJIT> jit = checked(
      llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
  std::vector<ir::Entry> entries(plan.kernels.size());
  for (const Generated& generated : *objects) {
    for (const auto& [kernel, grid] : generated.grids) entries[kernel].grid = grid;
    llvm::cantFail(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(generated.bytes)));
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i].run = checked(jit->lookup(plan.kernels[i].name)).toPtr<decltype(ir::Entry::run)>();
  }
  return std::make_shared<ir::Compiled>(
      ir::Compiled{std::move(plan), std::move(entries), Tiling::kWorkBytes, jit});
}

std::string llvm_text(const ir::Plan& plan, const Target& target) {
  return generate(plan, target, Form::Llvm).bytes;
}

std::string assembly_text(const ir::Plan& plan, const Target& target) {
  return generate(plan, target, Form::Assembly).bytes;
}

}  // namespace heed::backend
