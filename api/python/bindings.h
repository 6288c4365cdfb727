// The parts of the module heed._core, which heed/_core.pyi describes.
#pragma once

#include "api/python/convert.h"
#include "toolkit/runs/saved_weights.h"

namespace heed::python {

void bind_spec(nb::module_& module);
void bind_weights(nb::module_& module);
void bind_function(nb::module_& module);
void bind_trained(nb::module_& module);
void bind_training(nb::module_& module);

nb::list to_python(const std::vector<frontend::Finding>& findings);

// A model's parameters, with their values.
struct Weights {
  driver::Parameters parameters;
  std::shared_ptr<runtime::WeightStore> store;

  // One that can be given other values by itself. It shares these until then.
  Weights fork() const {
    return {parameters, std::make_shared<runtime::WeightStore>(store->parameters())};
  }
};

// A spec that has been checked.
struct Checked {
  driver::Spec spec;
  frontend::Model model;
};

// A file's path or a shipped model's name; or, with `text`, the name to give that text.
frontend::SourceFile source_of(const std::string& path, const std::optional<std::string>& text);

}  // namespace heed::python
