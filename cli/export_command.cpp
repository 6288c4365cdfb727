// `heed export`.
#include <fmt/format.h>

#include "api/export/export.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "toolkit/data/text/unicode.h"
#include "toolkit/inspect/show/labels.h"

namespace heed::cli {

int export_model(const Arguments& arguments) {
  std::vector<std::string> cpus = text::split(arguments.machine.cpu, ',');
  std::erase(cpus, "");
  const driver::CompileNotice notice(arguments.machine);
  const exported::Exported made =
      exported::export_model({arguments.folders[0], arguments.out, arguments.name,
                              arguments.machine.precision.value_or(Precision::Auto), cpus});
  for (const io::Path& path : {made.library, made.header, made.dependencies})
    result(show::printable(path.string()));
  if (made.replaced) note("these replace an earlier export; --name would have kept both");
  note(fmt::format("the library has code for {}", fmt::join(made.cpus, ", ")));
  return 0;
}

}  // namespace heed::cli
