// Checks specs that are written within a test.
#pragma once

#include <string>

#include "frontend/frontend.h"

namespace heed::test {

// The entry is the function `f`, if the spec has one and the settings name no other.
inline frontend::Model check(const std::string& text, frontend::Settings settings = {}) {
  if (settings.function.empty() && text.find("fn f(") != std::string::npos) settings.function = "f";
  return {{"spec.heed", text}, settings};
}

// The errors, or else the warnings.
inline std::string complaints(const std::string& text, const frontend::Settings& settings = {}) {
  try {
    return check(text, settings).warnings();
  } catch (const UserError& error) {
    return error.what();
  }
}

}  // namespace heed::test
