// What the compiler did to a piece of the source, or did not do and why.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace heed::passes {

struct Remark {
  enum class Kind : std::uint8_t { Fused, Split, Hoisted, Batched };
  Kind kind = Kind::Fused;
  bool applied = true;
  ir::Location where;
  std::string subject;
  std::string message;  // It reads as well after a list of subjects as after one.
  std::string advice;   // What to change in the spec, where that would help.

  // As in "not fused".
  std::string verdict() const;
};

using Remarks = std::vector<Remark>;

// The value as its author would know it: its name, or else how it is made from named values.
std::string describe(const ir::Graph& graph, ir::Value value);

}  // namespace heed::passes
