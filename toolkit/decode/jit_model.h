// A model for a Generator, whose programs are compiled when they are first wanted.
#pragma once

#include "driver/engine.h"
#include "toolkit/decode/generator.h"

namespace heed::toolkit {

// The engine must outlive it. Throws UserError if the model predicts nothing.
Generator::Model jit_model(const frontend::Model& model,
                           std::shared_ptr<runtime::WeightStore> weights,
                           const TargetLengths& lengths, driver::Engine& engine);

// The watched value that --replace-unknown follows, if the model has one.
std::optional<std::string> alignment_watch(const frontend::Model& model);

}  // namespace heed::toolkit
