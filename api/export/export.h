// Compiles a trained model ahead of time, to a shared library and a header that need no LLVM.
#pragma once

#include <string>
#include <vector>

#include "driver/compile.h"
#include "toolkit/data/io/files.h"

namespace heed::exported {

struct Options {
  io::Path run;
  io::Path out;      // By default, `export` in the run's folder.
  std::string name;  // Of the files, and the prefix of the functions; by default, the run's.
  Precision precision = Precision::Auto;
  std::vector<std::string> cpus;  // The most preferred first; by default, a range that suits all.
};

struct Exported {
  io::Path library;
  io::Path header;
  io::Path dependencies;  // A folder of copies of the shared libraries that the library needs.
  std::vector<std::string> cpus;
  bool replaced = false;  // An earlier export had this name.
};

// Replaces only what an earlier export wrote, and each file atomically. Throws UserError.
Exported export_model(Options options);

}  // namespace heed::exported
