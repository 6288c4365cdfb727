// `heed export`.
#include "cli/commands.h"

namespace heed::cli {

void export_flags(flags::Flags&, Arguments&) {}

int export_model(const Arguments&) { throw UserError("export is not built yet"); }

}  // namespace heed::cli
