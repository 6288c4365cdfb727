// The threads and compiler options that one command uses for all its programs.
#pragma once

#include <utility>

#include "runtime/compile.h"
#include "runtime/core/executable.h"
#include "runtime/core/team.h"

namespace heed::runtime {

class Engine {
 public:
  Engine(int threads, CompileOptions options) : team_(threads), options_(std::move(options)) {}

  Team& team() { return team_; }
  const CompileOptions& options() const { return options_; }

  // `adjust` may change the options for this one program.
  Executable build(const ir::Graph& graph, void (*adjust)(CompileOptions&) = nullptr) {
    CompileOptions options = options_;
    if (adjust != nullptr) adjust(options);
    return {compile(graph, options), team_};
  }

 private:
  Team team_;
  CompileOptions options_;
};

}  // namespace heed::runtime
