// Checking and lowering are one walk. The spec is run at compile time: numbers, axes and layers are
// evaluated, calls are inlined, and each operation on a tensor is type-checked and added to the
// graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/axis.h"
#include "frontend/diagnostics.h"
#include "frontend/frontend.h"
#include "frontend/program.h"

namespace heed::frontend {

struct Request {
  std::map<std::string, double> values;  // Replace those that axes and constants are declared with.
  std::string function;
  Mode mode = Mode::Train;
  std::string target;  // The input that Mode::Predict goes without.
  std::vector<std::string> watched;
  bool logits = false;
};

struct DeclaredParameter {
  Axes axes;
  Span where;  // In the user's files.
  ir::Value node = 0;
};

struct Elaboration {
  Diagnostics diagnostics;  // If these failed, the rest is incomplete.
  ir::Graph graph;
  std::vector<WrittenLoop> loops;
  Interface interface;
  std::vector<DeclaredParameter> parameters;  // One for each of the interface's.
  std::map<std::string, Axis> stacks;         // By path.
};

Elaboration elaborate(const Program& program, const Request& request);

}  // namespace heed::frontend
