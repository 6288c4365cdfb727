// The parts of the module heed._core, which heed/_core.pyi describes.
#pragma once

#include "api/python/convert.h"
#include "toolkit/runs/spec.h"

namespace heed::python {

void bind_spec(nb::module_& module);
void bind_function(nb::module_& module);
void bind_trained(nb::module_& module);
void bind_training(nb::module_& module);

nb::list to_python(const std::vector<frontend::Finding>& findings);

runtime::Weights copy_of(const runtime::Weights& weights);

// A spec that has been checked.
struct Checked {
  runtime::Spec spec;
  frontend::Model model;
};

// A file's path or a shipped model's name; or, with `text`, the name to give that text.
frontend::SourceFile source_of(const std::string& path, const std::optional<std::string>& text);

}  // namespace heed::python
