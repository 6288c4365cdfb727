// Shows a model's program at a stage of its compilation.
#pragma once

#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "runtime/compile.h"

namespace heed::runtime {

struct DumpOptions {
  frontend::Mode mode = frontend::Mode::Train;  // Only Train has gradients.
  std::string after;                            // A stage; by default the last.
  bool all = false;
  Listing listing = Listing::Graph;
};

// `lower`, the front end's graph, and then the passes.
std::vector<std::string> stage_names();

// Throws UserError for an unknown stage.
std::string dump(const frontend::Model& model, const DumpOptions& options, CompileOptions how);

}  // namespace heed::runtime
