// A program at each stage of its compilation, with what each pass decided and how long it took.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/compile.h"
#include "frontend/frontend.h"
#include "ir/plan.h"
#include "ir/text.h"

namespace heed::toolkit {

struct Stage {
  std::string name;
  ir::Plan program;  // Before the stage `plan`, it is a graph and nothing more.
  double seconds = 0;
  passes::Remarks remarks;

  const ir::Graph& graph() const { return program.graph; }
  bool planned() const { return !program.kernels.empty(); }
  std::vector<ir::TextLine> lines() const {
    return planned() ? ir::text_lines(program) : ir::text_lines(graph());
  }
};

using Stages = std::vector<Stage>;

inline constexpr const char* kFirstStage = "lower";
inline constexpr const char* kLastStage = "plan";

// Names and summaries: the front end, the passes, and the planner.
std::vector<std::pair<std::string, std::string>> known_stages();

// Both throw UserError for an unknown name, or if a stage needs one that has not run.
void run_stage(Stages& stages, const std::string& name, CompileOptions options);
Stages compile_stages(const frontend::Model& model, frontend::Mode mode, const CompileOptions& how,
                      const std::vector<std::string>& disabled,
                      const std::string& last = kLastStage);

// For each value of the stage, whether it is needed without the gradient.
std::vector<bool> forward_values(const Stages& stages, const Stage& stage);

// The lines of the model's files, by position in Graph::files; none for the library's.
std::vector<std::vector<std::string>> source_lines(const frontend::Model& model,
                                                   const ir::Graph& graph);

}  // namespace heed::toolkit
