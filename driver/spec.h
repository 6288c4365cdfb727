// A spec with its settings: all that is needed to check it again.
#pragma once

#include <map>
#include "frontend/frontend.h"

namespace heed::driver {

using Axes = std::map<std::string, std::int64_t>;

struct Spec {
  frontend::SourceFile file;
  frontend::Settings settings;

  frontend::Model check() const { return {file, settings}; }
};

}  // namespace heed::driver
