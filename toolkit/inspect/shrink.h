// Makes a spec's axes small, so that the interpreter can run it thousands of times.
#pragma once

#include "toolkit/runs/saved_weights.h"

namespace heed::toolkit {

// Axes stay multiples of those that divided them, and differ from each other where the spec allows,
// so that a mix-up still shows. A wide axis gets at least `least` elements. Those that the user has
// set are left alone; and with `keep_inputs`, so are the inputs' own.
driver::Spec shrink(driver::Spec spec, std::int64_t least, bool keep_inputs);

}  // namespace heed::toolkit
