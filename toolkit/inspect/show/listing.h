// A program as text, in each of the forms that `heed ir` prints.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "toolkit/inspect/stages.h"

namespace heed::show {

enum class Emit : std::uint8_t { Graph, Loops, Llvm, Assembly, Ptx, Dot, Html };

struct ListingOptions {
  frontend::Mode mode = frontend::Mode::Train;
  Emit emit = Emit::Graph;
  std::string after;
  std::vector<std::string> disabled;
  std::string architecture = "sm_90";  // Of the PTX.
  bool all = false;
  bool diff = false;
  bool source = false;

  bool needs_plan() const { return emit != Emit::Graph && emit != Emit::Dot; }
};

// The options with the device that the listing is for. Throws UserError if they name another.
CompileOptions for_listing(const ListingOptions& options, CompileOptions how);

// Compiles as far as the listing needs. These throw UserError for options that do not go together.
toolkit::Stages stages_to_list(const frontend::Model& model, const ListingOptions& options,
                               const CompileOptions& how);
// Without a model there are no source lines, and no page.
std::string listing(const toolkit::Stages& stages, const ListingOptions& options,
                    const CompileOptions& how, const frontend::Model* model = nullptr);

// As in "mine.heed:7 | h = cell(x, h)", and printable.
std::string source_heading(const std::string& path, int line, std::string_view code);

}  // namespace heed::show
