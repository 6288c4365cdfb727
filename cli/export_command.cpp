// `heed export`.
#include <fmt/format.h>

#include "api/export/export.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "runtime/flags/tables.h"
#include "runtime/show/labels.h"
#include "runtime/text/unicode.h"

namespace heed::cli {

void export_flags(flags::Flags& f, Arguments& a) {
  const auto take_folder = [&a](const std::string& text) { a.folders = {text}; };
  f.add(flags::Flag::Kind::One, "folder", "DIR", take_folder, "A folder that `heed train` wrote")
      .require();
  f.text("-o,--out", "FOLDER", a.out, "Where to write the library and its header [DIR/export]");
  f.text("--name", "NAME", a.name, "Of the files, and the functions' prefix [DIR's name]");
  flags::Flags machine;
  flags::machine_flags(machine, a.machine);
  const flags::Flag& precision = machine.find({"--precision"});
  f.add(precision.kind, precision.name(), precision.value, precision.take, precision.help);
  f.text("--cpu", "NAME,...", a.machine.cpu,
         "Carry code for these processors, the best first [a range that suits all]");
}

int export_model(const Arguments& arguments) {
  std::vector<std::string> cpus = text::split(arguments.machine.cpu, ',');
  std::erase(cpus, "");
  const exported::Exported made =
      exported::export_model({arguments.folders[0], arguments.out, arguments.name,
                              arguments.compile_options().precision, cpus});
  for (const io::Path& path : {made.library, made.header, made.dependencies})
    result(show::printable(path.string()));
  note(fmt::format("the library has code for {}", fmt::join(made.cpus, ", ")));
  return 0;
}

}  // namespace heed::cli
