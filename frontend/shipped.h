// The models that come with Heed. The build embeds them, so their names work wherever it is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontend/frontend.h"

namespace heed::frontend {

struct ShippedModel {
  std::string_view name;  // As in "bahdanau_gru".
  std::string_view text;

  // The first sentence of its opening comment.
  std::string summary() const;
  SourceFile source() const;
};

// In the order of their names.
std::vector<ShippedModel> shipped_models();

// Throws UserError, which lists the names, if there is no such model.
ShippedModel shipped_model(const std::string& name);

// The file at this path, with or without its `.heed`; or else the shipped model of this name. A
// folder, such as a run named after its model, hides neither. Throws UserError.
SourceFile find_spec(const std::string& path_or_name);

}  // namespace heed::frontend
