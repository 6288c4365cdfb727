// Parses the library and the spec, and follows the spec's imports.
#include "frontend/program.h"

#include <algorithm>
#include <filesystem>

#include "frontend/limits.h"
#include "frontend/parser.h"

namespace heed::frontend {
namespace {

using std::filesystem::path;

class Loader {
 public:
  Loader(const SourceFile& spec, const Settings& settings)
      : folder_(path(spec.path).parent_path()), imports_(settings.imports) {
    try {
      for (const auto& [name, text] : settings.library.value_or(builtin_library())) {
        const int file = program_.sources.add(name, text, true);
        program_.library.push_back(parse(program_.sources, file, diagnostics_));
      }
      program_.start = {program_.sources.size()};
      add(path(spec.path).filename(), spec);
    } catch (const Abandoned&) {
      require(diagnostics_.failed(), "a spec was abandoned without a reason");
    }
    if (diagnostics_.failed()) throw diagnostics_.failure(program_.sources);
  }

  Program program() && { return std::move(program_); }

 private:
  // `name` is relative to the spec's folder.
  void add(const path& name, const SourceFile& source) {
    program_.files.push_back({name.string(), source.text});
    const int file = program_.sources.add(source.path, source.text, false);
    Module module = parse(program_.sources, file, diagnostics_);
    importing_.push_back(name.string());
    for (const Name& import : module.imports) {
      try {
        follow((name.parent_path() / import.text).lexically_normal(), import.span);
      } catch (const Diagnostic& mistake) {
        diagnostics_.report(mistake);
      }
    }
    importing_.pop_back();
    program_.modules.push_back(std::move(module));
  }

  void follow(const path& name, Span where) {
    // A trained model's folder holds copies of these files, at the same relative paths.
    if (name.empty() || name.is_absolute() || *name.begin() == "..") {
      throw error(where, "an imported file must be in the spec's folder, or below it");
    }
    if (const auto first = std::ranges::find(importing_, name.string());
        first != importing_.end()) {
      throw error(where, "these files import each other: {} -> {}",
                  join({first, importing_.end()}, " -> "), name.string());
    }
    if (std::ranges::count(program_.files, name.string(), &SourceFile::path) != 0) return;
    if (program_.files.size() == kMaxFiles) {
      throw error(where, "a spec is made of at most {} files", kMaxFiles).fatal();
    }
    if (name.extension() != ".heed") throw error(where, "an imported file's name ends in `.heed`");
    SourceFile source;
    try {
      const auto given = std::ranges::find(imports_, name.string(), &SourceFile::path);
      source = given == imports_.end() ? read_source(folder_ / name)
                                       : SourceFile{folder_ / name, given->text};
    } catch (const UserError& failure) {
      throw error(where, "{}", failure.what());
    }
    add(name, source);
  }

  path folder_;
  std::vector<SourceFile> imports_;
  Program program_;
  Diagnostics diagnostics_;
  std::vector<std::string> importing_;
};

}  // namespace

Program load(const SourceFile& spec, const Settings& settings) {
  return Loader(spec, settings).program();
}

std::vector<SourceFile> builtin_library() {
  std::vector<SourceFile> files;
  for (const auto& [name, text] : library_files()) {
    files.push_back({std::string(name), std::string(text)});
  }
  return files;
}

}  // namespace heed::frontend
