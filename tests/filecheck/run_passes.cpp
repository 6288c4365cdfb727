// Runs the passes that a graph file's first line names, and prints the result for FileCheck.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "ir/text.h"
#include "ir/verify.h"
#include "passes/pipeline.h"
#include "passes/plan.h"

int main(int, char** arguments) try {
  using namespace heed;
  std::stringstream text;
  text << std::ifstream(arguments[1]).rdbuf();
  ir::Graph graph = ir::parse_graph(text.str());
  std::string names;
  std::string flags;
  std::getline(text >> names >> names >> names, flags);
  const auto has = [&](const char* flag) { return flags.find(flag) != std::string::npos; };
  const passes::Options options{.gradients = has("--gradients"),
                                .beams = has("--beams"),
                                .operands = has("--bf16")   ? ir::Element::BF16
                                            : has("--int8") ? ir::Element::I8
                                                            : ir::Element::F32};
  std::stringstream list(names);
  for (std::string name; std::getline(list, name, ',');) {
    const auto pass = std::ranges::find(passes::pipeline(), name, &passes::Pass::name);
    if (pass == passes::pipeline().end()) throw std::runtime_error("no pass " + name);
    graph = pass->run(graph, options);
    ir::verify(graph);
  }
  std::cout << (has("--loops") ? ir::print(passes::make_plan(graph)) : ir::print(graph));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
