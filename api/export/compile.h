// Turns a trained model into object code for several processors, and the image that describes it.
#pragma once

#include <string>
#include <vector>

#include "api/export/image.h"
#include "driver/compile.h"
#include "passes/options.h"
#include "toolkit/runs/run_directory.h"

namespace heed::exported {

struct Contents {
  runtime::Tensors weights;  // The image points into them.
  Image image;               // Its parameters are views of the model's.
  std::vector<std::string> objects;
  std::vector<std::string> kernels;  // Their symbols, in the order that the image counts them.
};

// One for each kind of vector unit that helps at this precision. Any processor can run the last.
std::vector<std::string> usual_cpus(Precision precision);

Contents compile(const toolkit::Trained& model, Precision precision,
                 const std::vector<std::string>& cpus);

}  // namespace heed::exported
