// An untrained translation model that compiles in a moment, and batches for it.
#pragma once

#include "driver/parameters.h"
#include "driver/spec.h"
#include "frontend/shipped.h"
#include "toolkit/data/dataset.h"

namespace heed::test {

struct SmallModel {
  driver::Spec spec{
      frontend::find_spec("luong_dot"),
      {.overrides = {
           {"Embed", "8"}, {"Hidden", "8"}, {"Source", "9"}, {"Target", "9"}, {"drop", "0"}}}};
  frontend::Model model = spec.check();
  toolkit::Fields fields = toolkit::text_fields(model.interface());

  // The usual initial values are so small that every output would be nearly as likely as any other.
  runtime::Tensors weights(std::uint64_t seed) const {
    driver::Parameters parameters = model.interface().parameters;
    for (frontend::Parameter& parameter : parameters)
      parameter.initialiser = {frontend::Initialiser::Kind::Normal, 0, 1};
    return driver::initial_values(parameters, seed);
  }
};

}  // namespace heed::test
