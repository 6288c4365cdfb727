// `heed fmt`: lays out files, folders of them, or stdin.
#include <algorithm>

#include "cli/commands.h"
#include "cli/output.h"
#include "frontend/format.h"
#include "toolkit/inspect/show/labels.h"
#include "toolkit/runs/run_directory.h"

namespace heed::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> specs_in(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (!fs::is_directory(path)) {
      files.push_back(path);
      continue;
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
      if (entry.is_regular_file() && entry.path().extension() == ".heed" &&
          !toolkit::is_run_file(entry.path()))
        files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
}

// Returns whether the file was in need of it.
bool lay_out(const std::string& path, bool check) {
  const frontend::SourceFile file = frontend::read_source(path == "-" ? "/dev/stdin" : path);
  const std::string text = frontend::format(file);
  if (check) {
    if (text != file.text) result(show::printable(path) + " is not formatted");
  } else if (path == "-") {
    result(text);
  } else if (text != file.text) {
    if ((fs::status(path).permissions() & fs::perms::owner_write) == fs::perms::none)
      throw UserError(path + " is read-only");
    if (toolkit::is_run_file(path))
      throw UserError(path + " is part of a run, which would refuse it once it had changed");
    io::write_file(path, text);
  }
  return text != file.text;
}

}  // namespace

int format(const Arguments& arguments) {
  int code = 0;
  for (const std::string& path : specs_in(arguments.folders)) {
    try {
      if (lay_out(path, arguments.check_only) && arguments.check_only) code = std::max(code, 1);
    } catch (const frontend::SpecError& error) {
      note(error.what());
      code = 2;
    }
  }
  return code;
}

}  // namespace heed::cli
