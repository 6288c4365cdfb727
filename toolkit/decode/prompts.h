// A caller's own ids as prompts, for a model that has no tokeniser.
#pragma once

#include "toolkit/decode/generator.h"

namespace heed::toolkit {

// With no training text to go by, outputs may be this long, or twice as long as their source.
inline constexpr TargetLengths kUntrainedLengths{.longest = 256, .per_source_token = 1};

struct Prompts {
  std::vector<Prompt> each;
  bool batched = true;  // False if the inputs were one example.
};

// A generated target may be among the inputs, as a prefix for each output. Throws UserError as
// check_arguments does.
Prompts prompts_of(const runtime::Tensors& inputs, frontend::Interface interface);

}  // namespace heed::toolkit
