// Compiling ahead of time: object files, and the shared library that the system's linker makes of
// them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "backend/target.h"
#include "ir/compiled.h"

namespace heed::backend {

struct Object {
  std::string bytes;
  std::vector<std::string> kernels;  // The symbol of each, in the plan's order.
  std::int64_t work_bytes = 0;
};

// Its symbols start with `prefix`, so that several can be linked together. The host need not be
// able to run it.
Object compile_ahead(const ir::Plan& plan, const Target& target, const std::string& prefix);

struct Blob {
  std::string symbol;
  std::string bytes;
  std::int64_t alignment = 1;
};

// An array of pointers to functions.
struct Table {
  std::string symbol;
  std::vector<std::string> functions;
};

// An object file that defines both, read-only.
std::string data_object(const Blob& blob, const Table& table);

struct Library {
  std::vector<std::string> objects;
  // The only symbols that it shows, and the objects' names for them. All are C identifiers.
  std::map<std::string, std::string> exports;
  std::vector<std::string> needed;  // The paths of shared libraries.
  std::string run_path;
  bool complete = true;  // Those libraries define all that the objects do not.
};

// Throws UserError if there is none.
std::string find_linker();

// Leaves the linker's inputs beside `path`, which is absolute, so it wants a folder to itself.
void link_library(const std::string& linker, const Library& library, const std::string& path);

}  // namespace heed::backend
