// A spec with its settings, and the ways in which saved weights and runs fix them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "driver/weights.h"
#include "frontend/frontend.h"
#include "toolkit/data/io/safetensors.h"

namespace heed::runtime {

using Axes = std::map<std::string, std::int64_t>;

struct Spec {
  frontend::SourceFile file;
  frontend::Settings settings;

  frontend::Model check() const { return {file, settings}; }
};

// Gives the spec's axes these sizes, except where the user has set them.
Spec with_axes(Spec spec, const Axes& axes);

// Axis sizes follow the file: those that it records, and those that its shapes imply.
Spec fitted_to(Spec spec, const io::TensorFile& weights);

// The spec with the weights in that file; or, if it is empty, with initial values. Throws UserError
// if so many copies of them would not fit in memory.
std::pair<frontend::Model, Weights> check_with_weights(const Spec& spec, const std::string& path,
                                                       std::uint64_t seed, int copies);

void record_axes(const Axes& axes, io::TensorFile& file);
Axes recorded_axes(const io::TensorFile& file);

}  // namespace heed::runtime
