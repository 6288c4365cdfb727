// A spec with everything that it can name: the library, and the files that it imports.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "frontend/frontend.h"
#include "frontend/source.h"
#include "frontend/syntax.h"

namespace heed::frontend {

struct Program {
  Sources sources;
  std::vector<Module> library;
  std::vector<Module> modules;    // Each comes after those that it imports, so the spec is last.
  std::vector<SourceFile> files;  // For Model::sources.
  Span start;                     // Of the spec.
};

// Throws SpecError for syntax errors and bad imports.
Program load(const SourceFile& spec, const Settings& settings);

struct LibraryFile {
  std::string_view path;
  std::string_view text;
};

// The files of models/lib, which the build embeds.
std::span<const LibraryFile> library_files();

}  // namespace heed::frontend
