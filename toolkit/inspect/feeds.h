// Makes a model's inputs from tensor files, or at random.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "runtime/inputs.h"

namespace heed::runtime {

// Each is a safetensors file, NAME=FILE.npy, or an .npy file named after its input.
Arrays read_inputs(const std::vector<std::string>& files, const frontend::Interface& interface);

struct Inputs {
  Feed feed;
  bool batched = true;  // False if the arrays were one example, without a batch axis.
};

// Takes lengths from the arrays `NAME.length`, or else from the shapes. Throws UserError for a
// missing input, a wrong shape, lengths that disagree, or an id outside its vocabulary.
Inputs make_feed(Arrays arrays, const frontend::Interface& interface);

// A few examples of different lengths, one of them 1.
Feed random_feed(const frontend::Interface& interface, std::uint64_t seed);

}  // namespace heed::runtime
