// Loads a run for the C API, and compiles it just in time.
#include "api/c/boundary.h"
#include "driver/compile.h"
#include "toolkit/decode/trained_model.h"
#include "toolkit/flags/tables.h"

using namespace heed;

heed_error* heed_load(const char* folder, const char* const* options, heed_model** model) {
  return api::hand_out(model, [&] {
    api::require_given(folder, "`folder`");
    std::vector<std::string> folders{folder};
    CompileOptions machine = driver::usual_options();
    flags::Flags table;
    flags::machine_flags(table, machine);
    table.files("--ensemble", folders, "");
    api::apply(table, options);
    return api::ready_model(std::make_shared<toolkit::TrainedModel>(folders, machine));
  });
}
