// Weights in a safetensors file, and how they fix the sizes of a spec's axes.
#pragma once

#include "driver/parameters.h"
#include "driver/spec.h"
#include "runtime/weight_store.h"
#include "toolkit/data/io/safetensors.h"

namespace heed::toolkit {

// Gives the spec's axes these sizes, except where the user has set them.
driver::Spec with_axes(driver::Spec spec, const driver::Axes& axes);
// Axis sizes follow the file: those that it records, and those that its shapes imply.
driver::Spec fitted_to(driver::Spec spec, const io::TensorFile& weights);

void record_axes(const driver::Axes& axes, io::TensorFile& file);
driver::Axes recorded_axes(const io::TensorFile& file);

// The file's tensor for a parameter, whose name there starts with `prefix`. It is not copied.
// Throws UserError if it is missing, misshapen, or of a type that cannot be read.
const runtime::Tensor& saved_value(const frontend::Parameter& parameter, const io::TensorFile& file,
                                   const std::string& prefix = "");
runtime::Tensors saved_values(const driver::Parameters& parameters, const io::TensorFile& file,
                              const std::string& prefix = "");

struct ModelWithWeights {
  frontend::Model model;
  std::shared_ptr<runtime::WeightStore> weights;
};
// The spec with the weights in that file; or, if `path` is empty, with initial values.
ModelWithWeights check_with_weights(const driver::Spec& spec, const std::string& path,
                                    std::uint64_t seed);

}  // namespace heed::toolkit
