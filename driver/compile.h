// Joins the passes to a back end: a front-end graph in, native code out.
#pragma once

#include <memory>
#include <thread>

#include "backend/target.h"
#include "ir/compiled.h"
#include "passes/options.h"
#include "runtime/cuda/device.h"

namespace heed::driver {

// What every interface starts from: all the cores, and the user's object cache.
CompileOptions usual_options();

// The options with their target filled in. Throws UserError for those that do not go together.
CompileOptions resolved(CompileOptions options);

// The processor that the options name, less what this process may not use of it.
backend::Target find_target(const CompileOptions& options);
// Null for the processor. Throws UserError if there is no such GPU.
const runtime::cuda::Device* find_device(const CompileOptions& options);

// Runs all the passes, and the planner.
ir::Plan make_plan(const ir::Graph& graph, const CompileOptions& options);

std::shared_ptr<const ir::Compiled> compile(const ir::Graph& graph, const CompileOptions& options);

// Says that Heed is compiling, if the options ask for that and this lives for over a second.
class CompileNotice {
 public:
  explicit CompileNotice(const CompileOptions& options);

 private:
  std::jthread timer_;
};

}  // namespace heed::driver
