// Any text is either refused with a diagnostic, or gives a valid graph in every mode.
// Seed it with specs: fuzz_spec CORPUS models tests/models/specs
#include <cstdint>
#include <optional>

#include "frontend/frontend.h"
#include "ir/verify.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace heed::frontend;
  const SourceFile spec{"fuzz/spec.heed", std::string(data, data + size)};
  std::optional<Model> model;
  try {
    model.emplace(spec,
                  Settings{.function = spec.text.find("fn f(") != std::string::npos ? "f" : ""});
  } catch (const SpecError&) {
    return 0;
  }
  for (const Mode mode : {Mode::Train, Mode::Run, Mode::Score, Mode::Predict}) {
    heed::ir::verify(model->graph(mode));
  }
  return 0;
}
